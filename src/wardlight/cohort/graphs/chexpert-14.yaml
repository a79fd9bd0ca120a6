# The 14 observations of CheXpert (Irvin et al., AAAI 2019), named as in MIMIC-CXR's label file.
# That file does not mark a parent wherever it marks a child, so no label here implies another.
groups:
  heart and mediastinum: {}
  lung: {}
  pleura: {}
  bone: {}
labels:
  No Finding:
    definition: No disease is found or suspected. There may be support devices.
    excludes: all
    allows: [Support Devices]
    default: true
  Enlarged Cardiomediastinum:
    definition: A widened mediastinum or cardiomediastinal outline.
    group: heart and mediastinum
    synonyms:
      - mediastin*|cardiomediastin* ... enlarge*|widen*
      - enlarge*|widen*|wide ... mediastinum|cardiomediastin*
  Cardiomegaly:
    definition: An enlarged heart.
    group: heart and mediastinum
    synonyms: [cardiomegaly, heart|cardiac ... enlarge*, enlarge* ... heart|cardiac]
  Lung Opacity:
    definition: An opacity, infiltrate or other dense area in a lung.
    group: lung
    synonyms:
      - opacity|opacification|infiltrate|scarring
      - airspace disease
      - air space disease
      - interstitial marking|prominence
  Lung Lesion:
    definition: A nodule, mass or cavity in a lung.
    group: lung
    synonyms: [nodule|mass|tumor|tumour|neoplasm|carcinoma, nodular opacity|density, cavitary lesion]
    unless: [body mass, mass effect, thyroid|breast nodule|mass]
  Edema:
    definition: Pulmonary edema or vascular congestion.
    group: lung
    synonyms: [edema|oedema|chf, heart failure, pulmonary|vascular|venous congestion]
    unless: [tissue|subcutaneous edema|oedema]
  Consolidation:
    definition: Lung that is filled with fluid or cells in place of air.
    group: lung
    synonyms: [consolidat*]
  Pneumonia:
    definition: Infection of a lung.
    group: lung
    synonyms: [pneumonia|bronchopneumonia|infection, infectious process]
  Atelectasis:
    definition: Collapse of a part of a lung.
    group: lung
    synonyms: [atelecta*, lobe|lobar|lung collapse, collapse ... lobe|lung]
  Pneumothorax:
    definition: Air in the pleural space.
    group: pleura
    synonyms: [pneumothora*|hydropneumothora*]
  Pleural Effusion:
    definition: Fluid in the pleural space.
    group: pleura
    synonyms: [effusion, pleural fluid, hydropneumothora*]
    unless: [pericardial|joint effusion]
  Pleural Other:
    definition: Pleural thickening, plaques or scarring.
    group: pleura
    synonyms: [pleural thickening|plaque|scar*|calcification, fibrothorax]
  Fracture:
    definition: A broken bone.
    group: bone
    synonyms: [fracture|fractured]
    unless: [fractured ... wire, wire fracture]
  Support Devices:
    definition: A tube, line, pacemaker or other device.
    synonyms:
      - catheter|picc|tube|drain|device|pacemaker|pacer|defibrillator|aicd|icd|port|stent|ett
      - central|venous|jugular|subclavian|ij line
      - valve prosthesis|replacement
    unless: [icd 9|10|code, port chest|cxr|ap]
