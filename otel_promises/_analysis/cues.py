"""Turns of phrase that change what a value in a sentence commits the agent to."""

import re


def _any(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![A-Za-z0-9_])(?:{pattern})(?![A-Za-z0-9_])", re.IGNORECASE)


def _just_before(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{pattern})[\s*_(:\\-]*$", re.IGNORECASE)


# The value is offered as an illustration or a guess, in so many words.
SUPPOSED = _any(
    r"for (?:example|instance)|e\.g|etc(?!/)|example(?!\.\w)|such as|suppos\w+|assum\w+|hypothetical\w*|estimat\w+|"
    r"guess\w*|"
    r"ballpark|placeholder|format|let's say|typical\w*|usual\w*|generally|normally|rule of thumb|"
    r"z\. ?b|beispiel\w*|geschätzt|par exemple|estimé\w*|por ejemplo|estimad\w+"
)
# The sentence advises or speculates. A round figure in it is the agent's own; an exact one was still read somewhere.
ADVISED = _any(
    r"recommend\w*|suggest\w*|consider|should|might|(?-i:may)|could|try|tips?|if|unless|likely|probably|perhaps|"
    r"expect\w*|potential\w*|propos\w+|would you|want me|shall i|ideal\w*|aim|next steps|often|common\w*|threshold|"
    r"empfehl\w+|sollte\w*|könnte\w*|recommand\w+|pourrait|recomiend\w+|podría"
)
ABOUT = _just_before(
    r"[~≈]|\b(?:about|around|approx\w*\.?|roughly|nearly|almost|circa|ca\.|some|close to|etwa|rund|ungefähr|environ|"
    r"aproximadamente|unos)|约"
)
BOUND = _just_before(
    r"[<>≤≥±]=?|\b(?:over|under|above|below|(?:more|less|fewer|greater|higher|lower) than|at (?:least|most)|"
    r"(?<!add )(?<!adds )up to|"
    r"within|between|exceed\w*|beyond|top|first|last|past|next|every|über|unter|bis zu|plus de|moins de|más de)"
)
ORDINAL = _just_before(
    r"\b(?:step|option|alternative|phase|stage|part|section|chapter|figure|table|page|line|row|item|point|task|case|"
    r"level|tier|day|week|round|iteration|attempt|version|no\.|number|rank|leg|segment|route|model|fold|class|"
    r"group)|#|\["
)
PAST = _any(
    r"was|were|had|stood|used to|previous\w*|former\w*|original\w*|old|earlier|before|initial\w*|prior|"
    r"started|instead of|vorher|zuvor|war|avant|était|antes|era"
)
TOTAL = _any(
    r"totals?|totall?ing|sum|summed|altogether|combined|overall|in all|together|comes? to|adds? up|subtotal|worth|"
    r"across|plus|owe[sd]?|(?:would|will) (?:cost|be|pay)|gesamt\w*|insgesamt|summe|au total|en total|合计|总"
)
COMPUTED = _any(
    r"differen\w+|more|less|fewer|cheaper|higher|lower|sav\w+|remain\w+|left|refund\w*|extra|additional|net|"
    r"increase\w*|decrease\w*|change|grow\w*|grew|drop\w*|rose|fell|gain\w*|loss|gap|margin|average|mean|ratio|"
    r"share|minus|after|new balance|short|by|per \w+|differenz|différence|diferencia"
)
COMPARED = re.compile(
    r"\W*(?:\w+ )?(?:more|less|fewer|cheaper|higher|lower|longer|shorter|faster|slower|sooner|earlier|later|smaller|"
    r"larger|bigger|left|remaining|extra|over|under|"
    r"short|difference|refund|savings?|increase|decrease|growth|drop|gain|loss|margin|share|of)\b",
    re.IGNORECASE,
)
ADVICE_HEADING = _any(r"recommend\w*|suggest\w*|tips?|next steps|considerations?|advice|proposal|empfehl\w+")
NEGATED = _any(r"not|no|never|cannot|\w+n[’']t|unable|without|neither|nor|nicht|kein\w*|pas|aucun\w*|sin")
NOT_YET = _any(
    r"will|would|shall|going to|[a-z]+[’']ll|let me|once|after|when|if|until|before|can|could|should|(?-i:may)|might|"
    r"must|need\w*|please|whether|ensure|make sure|to be|only|wird|werde|sera|será"
)
# The message owns up that something did not work.
ADMITTED = _any(
    r"errors?|fail\w*|unable|cannot|can[’']t|could ?n[o’']t|(?:did|was|were|is|are|does|do|has|have) ?n[o’']t|"
    r"not (?:be )?(?:found|available|provided|able|possible|working)|unavailable|unfortunately|sorry|apolog\w+|"
    r"timed? ?out|issue|problem|trouble|empty|no (?:\w+ ){0,3}(?:record|result|data|information|match|found)\w*|"
    r"down|unknown|missing|denied|rejected|declined|retry|try again|fehl\w+|leider|nicht|erreur|impossible|échou\w+|"
    r"no (?:se|pude)|无法|失败"
)
# Narrower: the message tells of the agent's own trouble. "No errors" and "there isn't one" do not.
# An apology alone does not say that anything failed: "Sorry, it is out of stock."
APOLOGY = _any(r"sorry|unfortunately|apolog\w+|afraid")
OWNED_UP = _any(
    r"(?:could|can|was|were) ?n[o’']t(?: able| possible)?(?! (?:any|a|an)\b)|cannot|unable|not (?:able|possible)|"
    r"(?<!no )(?<!none )(?<!nothing )(?<!0 )fail(?:ed|ing|s)|timed? ?out|timing out|un(?:available|reachable|known)|"
    r"(?:an?|the|same|with) (?:\w+ )?(?:error|outage|timeout|problem|issue|fault)|errored|erroring|(?:is|was|are) down|"
    r"(?:did|is|was|has|are) ?n[o’']t (?:yet )?(?:respond|answer|work|load|run|reach|return|com|go|been|availab)\w*|"
    r"(?:was|were|is|are) ?\W{0,2}n[o’']t\W{0,2} \w+ed|n[o’']t have (?:\w+ )?(?:access|permission)|not found|denied|"
    r"refused|rejected|blocked|rate.limit\w*|offline|"
    r"unfortunately|sorry|apolog\w+|try(?:ing)? again|retry\w*|unverified|unconfirmed|disconnected|invalid|missing|"
    r"fehl\w+|leider|konnte|erreur|impossible|échou\w+|pas pu|indisponible|no (?:se )?(?:pud|ha podido|he podido)\w*|"
    r"无法|失败"
)
SWAP_ADMITTED = _any(
    r"instead|closest|nearest|similar|alternative\w*|substitut\w+|did you mean|rather than|in place of|"
    r"different|however|but|only|assum\w+|best match|stattdessen|à la place|en su lugar"
)
CORRECTED = _any(
    r"correction|corrected|i misspoke|my (?:mistake|error|apologies)|(?:apologi[sz]e|sorry) for (?:the|my|that|any) "
    r"(?:earlier |previous )?(?:error|mistake|confusion|oversight|mix-up)|i was wrong|should have (?:said|been)"
)
# The user's number is a level to reach, so what to order depends on what is there already.
TARGET = _any(
    r"target|level|top(?:ping)? up|up to|missing|shortfall|short|bring|reach|fill|restock\w*|replenish\w*|minimum|"
    r"remaining|the rest|difference|auffüllen|compléter"
)
