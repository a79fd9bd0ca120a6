# A label graph of one's own: the five classes of the Medical Abstracts corpus, whose file has codes.
labels:
  neoplasms:
    values: 1
    definition: Cancers and other tumours.
    synonyms:
      - cancer|tumor|tumour|neoplas*|malignan*|metasta*
      - carcinoma|adenocarcinoma|sarcoma|lymphoma|leukemia|melanoma|adenoma
  digestive:
    values: 2
    definition: Diseases of the gut, liver, bile ducts or pancreas.
    synonyms:
      - gastr*|esophag*|duoden*|intestin*|bowel|colitis|crohn*
      - hepatitis|cirrho*|biliary|gallstone|cholecyst*|pancreatitis
  nervous:
    values: 3
    definition: Diseases of the brain, spinal cord or nerves.
    synonyms:
      - cerebral|brain|neurolog*|neuropath*|seizure|epilep*|dementia|parkinson*|alzheimer*
      - spinal cord
      - multiple sclerosis
  cardiovascular:
    values: 4
    definition: Diseases of the heart or blood vessels.
    synonyms:
      - myocardial|coronary|hypertensi*|arrhythmi*|angina|aortic|atherosclero*|tachycardia
      - heart failure|disease
  general:
    values: 5
    definition: Conditions that belong to no one system.
    excludes: all
    default: true
