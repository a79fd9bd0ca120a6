"""The English phrases that change what a mention means."""

from wardlight.cohort.graph import Cues

_SEEN = (
    "seen|identified|present|noted|visualized|visualised|visible|evident|demonstrated|apparent"
    "|appreciated|detected|found|observed"
)
_CLEARLY = "definitely|clearly|well|currently|definitively|convincingly"
_CHANGE = "change*|increase|decrease|reduction|improvement|progression|worsening|growth|difference"
_MUCH = "significant|substantial|relevant|appreciable|interval|definite|major|notable|gross|real"
_PARTLY = "not|partially|partly|nearly|incompletely|almost|mostly|largely"
_GONE = "resolved|removed|cleared"
_DESCRIBING = (
    "a|an|the|new|stable|persistent|unchanged|residual|trace|tiny|small|mild|moderate|large|severe"
    "|left|right|bilateral|with"
)
_RELATIVE = "mother|father|sister|brother|son|daughter|aunt|uncle|grandmother|grandfather"
_UNCHANGED = f"{_CHANGE}", f"{_MUCH} {_CHANGE}", f"{_MUCH} {_MUCH} {_CHANGE}"
_SUBJECT = "he|she|it|they|we|i|patient|pt"
_VERB = (
    "has|have|had|is|are|was|were|show|showed|demonstrate|demonstrated|reveal|revealed|report"
    "|reported|complain|complained|endorse|endorsed|admit|develop|developed|require|required"
    "|underwent|received|sustained|suffer|suffered|continue|continued|remained"
)
_ARRIVED = (
    "presenting|admitted|readmitted|hospitalized|hospitalised|transferred|come|came|returned"
    "|returns|arrives|arrived"
)
_ASSESSED = "referred|diagnosed|found|noted|developed"
_CHANGED = (
    "unchanged|stable|again|still|new|larger|smaller|worse*|increas*|decreas*|improv*|confirmed"
)

ENGLISH = Cues(
    negating=(
        "no|not|without|never|neither|nor|deny|denied|absent",
        *("negative|neg for", "free|clear|cleared of", "absence|lack of"),
        *("ruled out", "rather than", "w o", "instead of", "none of", "pertinent negative"),
        # Longer than the backward cues that they contain.
        *("is|was|are|were|been|: negative|neg for", "is|was|are|were|been ruled out for"),
        "not found|noted to have",
    ),
    negating_nearby=("resolution|removal of", "resolved|removed"),
    negating_backward=(
        *(f"not {_SEEN}", f"not {_CLEARLY} {_SEEN}", f"no longer {_SEEN}", "ruled out"),
        *(f"not {_SEEN} ... current", f"{_GONE}|absent|unlikely", ": no|none|nil|negative|neg"),
        *("is|was|are|were|been excluded|negative|absent|denied", "is|was|are|were|been ruled out"),
    ),
    doubting=(
        "possible|possibly|possibility|may|might|could|question*|suspect*|suspicion|equivocal",
        *("suspicious|concerning|concern|worrisome for", "perhaps|versus|vs|differential", "?"),
        *("cannot|not exclude", "cannot|not rule out", "difficult to exclude", "history of"),
    ),
    doubting_backward=(
        *("cannot|not ... excluded", "cannot|not ... ruled out", "versus|vs", "may not be", "?"),
        *("is|are|: possible|suspected|questioned|equivocal", "difficult to exclude"),
        *("a possibility|consideration", ": unknown|uncertain|unclear|indeterminate|maybe"),
    ),
    unrelated=(
        "evaluate|evaluation|assess|assessment|screen|screening|correlate|correlation for",
        *("rule out", "r o", "to exclude", "if", "risk for|of", "sensitiv* for|in|to"),
        *("family history|hx", "fhx", _RELATIVE, "indication :", "comparison|technique :"),
    ),
    sections=(
        *("indication", "clinical history|information|details|question|data", "reason for"),
        *("family history|hx", "fhx"),
    ),
    harmless=(
        *(f"{no} {change}" for no in ("no|without", ": no") for change in _UNCHANGED),
        *("not only", "gram negative", "if any", "not changed", "not significantly changed"),
        *(f"not {_SEEN} on|in ... prior|previous", f"not {_SEEN} previously|before"),
        *(f"{_PARTLY}|be {_GONE}", f"not been|completely|fully|entirely|yet {_GONE}"),
        *(f"not yet been {_GONE}", "not previously", "without contrast"),
        *("without iv|intravenous|oral contrast", "partial|incomplete resolution of"),
        *("near|nearly|almost complete resolution of", "? yes|present|positive", "no doubt"),
        *("without difficulty|incident", "no|without response|relief"),
        "not improv*|respond*|tolerat*",
        *("without comparison", "no prior|previous|old study|film|exam* ... comparison"),
    ),
    ending=(
        *("but|however|although|though|except|whereas|which|otherwise", "apart|aside from"),
        *("other than", "there is|are|remain", "due|secondary to"),
        *("cause|source|etiology of|for", ", possible|possibly|probable|likely"),
    ),
    ending_a_list=(
        f",|and {_DESCRIBING}",
        "with stable|persistent|residual|mild|moderate|new|small|large|tiny|trace",
    ),
)

# The lists below refine a cue's scope, and a graph cannot add to them.

# These end the scope of a forward cue only: "the effusion seen after surgery has resolved".
FORWARD_SCOPE_ENDS = (
    *("who|whose|yet|nevertheless|nonetheless|besides|excluding", "save for", "so|beyond the"),
    *("presented|presents", f"{_ARRIVED} ... with|for|to|after", "p w", "brought in|by"),
    "here|now|referred|diagnosed with|for",
    *("found|noted to have", "and does|did have", ", showing|revealing|demonstrating"),
    *(f"and|, {_SUBJECT}", "and|, now|then|instead|later|subsequently|still|only|just"),
    *(f"and {_VERB}", f"and also {_VERB}", ", has|had|shows|showed|reports|complains|endorses"),
    *("positive|notable|significant|remarkable for", "with the exception"),
    f"and ct|cxr|imaging|film|radiograph|ultrasound|exam|ray {_VERB}",
)
# A forward cue skips from one of these to the next list item: "no pain after meals or nausea".
ADJUNCT_STARTS = (
    *("while|whilst|because|since|despite|after|following", "status post", "s p", "in the setting"),
    *("with a|an|the", "with ... in place|situ"),
)
# These contain a phrase of those two lists, or a field's colon, and leave the scope as it is.
SCOPE_CONTINUATIONS = (
    "no|not|without|deny|denied|negative|neg|absent|of|for|to|suggest|suggesting|exclude|out :",
    "include|including|specifically|namely|as|seen|identified|noted|possible|differential :",
    "symptom|sign|finding|complaint|feature|abnormality|problem|condition :",
    "consistent|compatible|keeping|associated|diagnosed with a|an|the",
    *("the following", "following :", "the following ... :", "not yet", "or following|after"),
    f"not|never|ever|being|or|nor|newly|previously presented|{_ARRIVED}|{_ASSESSED}",
    f"not|never|ever|having been {_ARRIVED}|{_ASSESSED}",
    *("having developed", "with the appearance", "no s p", "no status post"),
    "not positive|notable|significant|remarkable for",
)
# A list item that has one of these predicates is a statement: "no mass, effusion persists".
AFFIRMING_PREDICATES = (
    *("persist|persisted", f"is|are|has|have|remain|appear {_CHANGED}"),
    f"is|are|has|have slightly|mildly|now {_CHANGED}",
)
# After one of these a conjunct with its own is a statement: "no mass is seen, edema is noted".
OBSERVATION_PREDICATES = (f"is|are|was|were {_SEEN}",)
# These end "without" and "with no": "a man with no emphysema has pneumonia".
MAIN_VERBS = ("has|had|is|was|shows|showed|demonstrates|reveals|revealed|develops|developed",)
# After these, "not" negates a list. Otherwise its scope ends at a comma or "and".
LIST_VERBS = (
    "have|had|having|show*|demonstrat*|reveal*|see|identify|find|detect|appreciate|report*|endors*"
    "|complain*|experienc*|notic*|develop*|suggest*|represent|indicat*|any|evidence|associated"
    "|consistent|typical|note|observ*|disclos*|describ*|mention*|exhibit*|feel|contain*|involv*"
    "|caus*|includ*|complicated|accompanied|diagnosed|found|known|suspicious|concerning|positive"
)
# A backward cue does not reach past these: "the effusion persists and the tube was removed".
BACKWARD_SCOPE_ENDS = ("persist|persisted", "in place|situ and", "present|unchanged|stable and")
