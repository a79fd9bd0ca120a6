# The 20 findings by which chest X-ray reports are labelled in Zhang et al., AAAI 2020.
# Some names mislead, so the definitions say what each label really holds. Read them before you
# choose patients by these labels.
groups: [heart, spine, bone, pleura, mediastinum, lung, airspace]
labels:
  normal:
    definition: No abnormal finding of any kind.
    excludes: all
    default: true
  cardiomegaly:
    definition: An enlarged heart, even if borderline.
    group: heart
    synonyms:
      - cardiomegaly
      - heart|cardiac ... enlarged|enlargement
      - enlarged|enlargement ... heart|cardiac
      - large heart
      - heart ... is|mildly large
      - heart size ... increased
      - borderline heart|cardiac
      - heart ... borderline
  scoliosis:
    definition: Scoliosis, or any degenerative change of the spine or a joint.
    group: spine
    synonyms:
      - scolio*|dextroscolio*|levoscolio*|kyphoscolio*|rotoscolio*|dextrocurv*|levocurv*
      - degenerative|degenerate|djd
      - curvature ... spine
      - spine|spinal|thoracic|thoracolumbar curvature
  fracture:
    definition: A broken bone, new or healed.
    group: bone
    synonyms: [fracture|fractured]
  effusion:
    definition: Fluid in the pleural space.
    group: pleura
    synonyms: [effusion, pleural fluid, hydropneumothorax]
    unless: [pericardial|joint effusion]
  thickening:
    definition: Thickened pleura or fissures.
    group: pleura
    synonyms: [thickening|thickened]
  pneumothorax:
    definition: Air in the pleural space.
    group: pleura
    synonyms: [pneumothora*|hydropneumothora*, pleural air]
  hernia:
    definition: A hiatal hernia.
    group: mediastinum
    synonyms: [hiatal|hiatus hernia]
  calcinosis:
    definition: Calcium in a node, nodule or vessel, unless it is a granuloma or atherosclerosis.
    group: mediastinum
    synonyms: [calcification|calcified|calcific]
    unless:
      - calcified|calcific granuloma*
      - calcified|calcific lung|pulmonary|right|left ... granuloma|granulomata
      - atherosclerotic calcification
      - calcified|calcific atherosclero*
  emphysema:
    definition: Emphysema, in the lungs or under the skin.
    group: lung
    synonyms: [emphysema*]
  pneumonia:
    definition: Pneumonia, an infiltrate or consolidation.
    group: lung
    synonyms: [pneumonia|bronchopneumonia, infiltrate, consolidat*]
  edema:
    definition: Pulmonary edema.
    group: lung
    synonyms: [edema|oedema]
  atelectasis:
    definition: Collapse of a part of a lung.
    group: lung
    synonyms: [atelecta*, lobe|lobar|lung collapse, collapse ... lobe|lung]
  cicatrix:
    definition: Scarring.
    group: lung
    synonyms: [scar|scarring|scarred]
  opacity:
    definition: Anything that the report calls an opacity.
    group: lung
    synonyms: [opacity|opacification|opacified]
  lesion:
    definition: A nodule or mass.
    group: lung
    synonyms: [nodule, mass|masslike, nodular density]
    unless: [body mass, mass effect]
  airspace disease:
    definition: What the report calls airspace disease.
    group: airspace
    synonyms: [airspace disease, air space disease]
  hypoinflation:
    definition: Lung volumes that are too low or, despite the name, too high.
    group: airspace
    synonyms:
      - hypoinflat*|hyperinflat*|hyperexpan*|hypoventilat*|underinflat*|overinflat*|hyperaerat*
      - overexpan*|underexpan*
      - hyper|hypo|under|over inflat*|expan*
      - low|lower|decreased|diminished|reduced|increased|large lung volume
      - low volume
      - volume ... low|decreased|diminished|reduced
  medical device:
    definition: A catheter, tube, surgical clip or implanted device.
    synonyms:
      - catheter|picc|tube|clip|device|pacemaker|defibrillator|aicd|icd|port|portacath|mediport
      - generator|stimulator|neurostimulator|pacer|prosthe*|staple|coil|shunt|drain|tracheostomy
      - central|venous|jugular|subclavian|ij line
      - monitor|monitoring|ekg|ecg|pacing lead
      - valve replacement
      - tip ... svc|cava|caval|cavoatrial|atrium
    unless: [icd 9|10|code, port chest|cxr|ap]
  other:
    definition: Something abnormal, and none of the findings above.
    excludes: all
    synonyms:
      - granuloma*|tortuous|tortuosity|unfolded|ectatic|ectasia|atherosclero*
      - spondylosis|osteophyt*|osteopeni*|arthriti*|kyphosis|deformity|pectus
      - eventration|fibrosis|copd|congestion|adenopathy|lymphadenopathy|blunting|blunted
      - stent|mastectomy|piercing|bullet|shrapnel
      - foreign body
      - breast implant
      - interstitial marking|prominence
      - elevat* ... hemidiaphragm|diaphragm
      - hemidiaphragm|diaphragm ... elevat*
