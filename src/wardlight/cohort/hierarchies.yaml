# How each demographic is coarsened at privacy levels 1 and 2. `columns` matches the names that it
# applies to by default. A list gives cut points. Otherwise a value takes the first category whose
# pattern starts one of its words. A negated word is read as non_word, which no plain word matches.
age:
  columns: ((patient|pt|anchor|admit|admission)_)?age(_(at_\w+|(in_)?(years?|yrs?)|group|band|range|cat|category))?
  span: [0, 130]
  1: [30, 40, 50, 60, 70, 80]
  2: [50]
sex:
  columns: ((patient|pt|legal|birth)_)?(sex|gender)(_(at_birth|identity))?|(is_)?(male|female)
race:
  columns: ((patient|pt)_)?race(_(ethnicity|group|cat|category))?
  1:
    Unknown: &unknown unknown|declin|refus|unable|non_(specified|stated|reported|recorded|given|matching)|missing
    Other: other\b(?! (pacific|asian|european|white|black))|multi|mixed|two or more|more than one|middle east|north african|non_(white|cauc|black|asian)
    Hispanic: &hispanic hispanic|latin|south american|mexican|puerto ric
    Indigenous or Pacific Islander: &indigenous american indian|native|pacific|indigenous|aborig|maori
    Asian: &asian asian|chinese|filipino|korean|japanese|vietnamese|indian|pakistani|bangladeshi
    Black: &black black|african|caribbean
    White: &white white|caucasian|european|portuguese
  2: {White: [White], otherwise: Other or unknown}
ethnicity:
  columns: ((patient|pt)_)?ethnic(ity)?(_(group|cat|category))?
  1:
    Unknown: *unknown
    Hispanic: *hispanic
    Indigenous or Pacific Islander: *indigenous
    Asian: *asian
    Black: *black
    White: *white
    Not Hispanic: non_hispanic
    Other: other|multi|mixed
  2: {Hispanic: [Hispanic], otherwise: Other or unknown}
insurance:
  columns: (primary_)?(insurance|insurer|payer|payor)(_(type|code|class|group|cat|category))?|financial_class
  1:
    Unknown: *unknown
    Medicare: medicare
    Medicaid: medicaid|medi cal|chip\b
    Other public: government|tricare|champ|veteran|va\b|military|public
    Uninsured: self ?pay|self$|uninsured|non_(insurance|insured|charge)|charity|none
    Private: private|commercial|employer|blue|[hp][mp]o\b|managed care
    Other: other|worker
  2: {Public: [Medicare, Medicaid, Other public], otherwise: Other or unknown}
deprivation:   # a percentile, such as the Area Deprivation Index's national rank
  columns: (adi|(area_)?deprivation)(_(index|rank|natrank|national(_rank)?|percentile))?
  span: [0, 100]
  1: [21, 41, 61, 81]
  2: [51]
deprivation-decile:
  columns: (adi|imd|deprivation)_(decile|staternk|state_rank)
  span: [1, 10]
  1: [3, 5, 7, 9]
  2: [6]
suppress: {}
