"""The illnesses and tests of the hospital. The numbers are plausible, and are not estimates."""

from typing import NamedTuple


class Illness(NamedTuple):
    name: str
    icd: str
    group: str
    chapter: str
    share: float  # of 60-year-olds for a chronic illness, and of stays for an acute one
    burden: float
    drug: str


class Test(NamedTuple):
    concept: int
    name: str
    mean: float
    sd: float
    when_acute: float  # standard deviations for each unit of acute severity
    when_burdened: float
    digits: int = 0
    maximum: float | None = None


_HEART, _LUNG, _GLAND = "Circulatory disorder", "Respiratory disorder", "Metabolic disorder"
_KIDNEY, _TUMOUR, _MIND = "Urinary disorder", "Neoplasm", "Mental or nervous disorder"
_GUT, _GERM = "Digestive disorder", "Infection"

CHRONIC = (
    Illness("Essential hypertension", "I10", "Vascular disease", _HEART, 0.35, 0.1, "Lisinopril"),
    Illness(
        "Peripheral artery disease", "I73.9", "Vascular disease", _HEART, 0.04, 0.4, "Cilostazol"
    ),
    Illness("Systolic heart failure", "I50.22", "Heart failure", _HEART, 0.04, 1.1, "Furosemide"),
    Illness("Diastolic heart failure", "I50.32", "Heart failure", _HEART, 0.03, 0.9, "Torsemide"),
    Illness("Atrial fibrillation", "I48.91", "Arrhythmia", _HEART, 0.06, 0.3, "Apixaban"),
    Illness("Obstructive lung disease", "J44.9", "Airway disease", _LUNG, 0.07, 0.8, "Tiotropium"),
    Illness("Asthma", "J45.909", "Airway disease", _LUNG, 0.07, 0.1, "Albuterol"),
    Illness("Type 2 diabetes", "E11.9", "Diabetes", _GLAND, 0.13, 0.3, "Metformin"),
    Illness("Diabetic neuropathy", "E11.40", "Diabetes", _GLAND, 0.04, 0.6, "Insulin glargine"),
    Illness("Chronic kidney disease", "N18.30", "Kidney disease", _KIDNEY, 0.07, 0.7, "Losartan"),
    Illness("Cirrhosis", "K74.60", "Liver disease", _GUT, 0.015, 1.0, "Lactulose"),
    Illness("Lung cancer", "C34.90", "Solid tumour", _TUMOUR, 0.015, 1.2, "Carboplatin"),
    Illness("Bone metastasis", "C79.51", "Solid tumour", _TUMOUR, 0.008, 1.8, "Morphine"),
    Illness("Dementia", "F03.90", "Cognitive disorder", _MIND, 0.015, 0.8, "Donepezil"),
    Illness("Depression", "F32.9", "Mood disorder", _MIND, 0.12, 0.2, "Sertraline"),
)
ACUTE = (
    Illness("Pneumonia", "J18.9", "Lung infection", _LUNG, 0.2, 0.2, "Ceftriaxone"),
    Illness("Sepsis", "A41.9", "Bloodstream infection", _GERM, 0.12, 0.6, "Vancomycin"),
    Illness("Myocardial infarction", "I21.9", "Coronary disease", _HEART, 0.1, 0.2, "Heparin"),
    Illness("Stroke", "I63.9", "Vascular disease", _HEART, 0.08, 0.2, "Aspirin"),
    Illness("Acute kidney injury", "N17.9", "Kidney disease", _KIDNEY, 0.1, 0.4, "Saline"),
    Illness("Gastrointestinal bleed", "K92.2", "Bleeding", _GUT, 0.1, 0.1, "Pantoprazole"),
    Illness("Urinary infection", "N39.0", "Bladder disease", _KIDNEY, 0.12, -0.1, "Cefalexin"),
    Illness("Gallstones", "K80.20", "Biliary disease", _GUT, 0.18, -0.6, "Ketorolac"),
)
HEART_RATE, TEMPERATURE = 3027018, 3020891
VITALS = (
    Test(HEART_RATE, "Heart rate", 76, 11, 0.9, 0.2),
    Test(3004249, "Systolic blood pressure", 128, 16, -0.6, 0.0),
    Test(3012888, "Diastolic blood pressure", 76, 10, -0.5, -0.1),
    Test(TEMPERATURE, "Body temperature", 36.8, 0.35, 0.9, 0.0, 1),
    Test(3024171, "Respiratory rate", 16, 2, 1.0, 0.2),
    Test(40762499, "Oxygen saturation", 96.5, 1.3, -1.0, -0.3, maximum=100),
)
LABS = (
    Test(3016723, "Creatinine", 1.0, 0.2, 0.6, 0.8, 2),
    Test(3013682, "Urea nitrogen", 16, 4, 0.8, 0.7),
    Test(3019550, "Sodium", 139, 2.5, -0.3, -0.3),
    Test(3023103, "Potassium", 4.2, 0.35, 0.2, 0.2, 1),
    Test(3010813, "Leukocytes", 7.5, 1.8, 1.0, 0.0, 1),
    Test(3023314, "Haematocrit", 41, 3.5, -0.3, -0.6, 1),
)
ICU_TESTS = (
    Test(3027598, "Mean blood pressure", 85, 10, -0.6, -0.1),
    Test(3008223, "Glasgow coma score motor", 6.3, 0.6, -0.5, -0.1, maximum=6),
    Test(3019977, "Arterial pH", 7.41, 0.04, -0.6, -0.1, 2),
    Test(3047181, "Lactate", 1.2, 0.5, 0.8, 0.1, 1),
    Test(3024929, "Platelets", 250, 60, -0.4, -0.2),
    Test(3024128, "Bilirubin", 0.7, 0.3, 0.5, 0.3, 1),
)
