"""Plain statements in English.

Most idioms share their shape with a fact ("I live in fear", "I'm a mess"), so an object must be a proper
name or belong to a known kind of thing.
"""

import re
from typing import Any

from memory.extraction import places
from memory.extraction.rule import Language, Rule
from memory.text.date_patterns import MONTH, WEEKDAY
from memory.text.scripts import compile_ignore_case


def _rule(predicate: str, words: str, accepts: Any = bool, **options: Any) -> Rule:
    return Rule(predicate, compile_ignore_case(words), accepts, **options)


KIN = (
    r"wife|husband|partner|girlfriend|boyfriend|mother|mum|mom|father|dad|daughter|son|brother|sister|grand(?:ma|pa|mother|father)"
    r"|aunt|uncle|cousin|niece|nephew"
)
_ANIMAL = (
    r"(?:(?:pet|rescue|little|old|black|white|grey|gray|ginger|golden|border|german) )?(?:cat|kitten|dog|pupp(?:y|ie)|rabbit|bunny"
    r"|hamster|guinea pig|parrot|budgie|cockatiel|tortoise|turtle|goldfish|gecko|snake|ferret|horse|pony|beagle|labrador|lab"
    r"|retriever|poodle|terrier|spaniel|collie|corgi|husky|greyhound|dachshund|pug|bulldog|shepherd|tabby)s?"
)
_JOB = compile_ignore_case(
    r"(?:(?!not |no |bad|terrible|former|ex|retired|aspiring|future|real|total|human|glorified|armchair|wannabe)[\w-]+ ){0,3}"
    r"(?:nurse|doctor|surgeon|physician|dentist|vet|veterinarian|pharmacist|midwife|paramedic|\w*therapist|\w+ologist|\w+iatrist"
    r"|\w+ician|teacher|professor|lecturer|tutor|librarian|engineer|developer|programmer|designer|architect|analyst|scientist"
    r"|researcher|accountant|auditor|lawyer|solicitor|attorney|paralegal|manager|consultant|recruiter|chef|baker|barista|waiter"
    r"|waitress|bartender|plumber|carpenter|mechanic|welder|farmer|firefighter|officer|pilot|(?:bus|truck|lorry|taxi) driver"
    r"|journalist|editor|translator|interpreter|photographer|illustrator|social worker|receptionist|cashier|florist|hairdresser"
    r"|barber|realtor|estate agent|flight attendant|copywriter|bookkeeper|hygienist|optometrist|dietitian|actuary|surveyor|economist|chemist|gardener|cleaner|builder)"
).fullmatch
_DIET = r"(?:a )?(?:strict )?(?P<o>vegan|vegetarian|pesc[ae]tarian)"
_FOOD = compile_ignore_case(
    r"(?:\w+ )?(?:meat|pork|beef|lamb|chicken|fish|seafood|shellfish|shrimp|prawn|dairy|milk|cheese|egg|gluten|wheat|sugar|\w*nut"
    r"|soy|mushroom|onion|garlic|cilantro|coriander|alcohol|coffee|caffeine|spicy food|tomatoe?|olive|gelatine?)s?"
).fullmatch
_CONDITION = (
    r"(?:type [12] )?diabetes|asthma|hypertension|high (?:blood pressure|cholesterol)|epilepsy|eczema|arthritis|c(?:o)?eliac disease"
    r"|crohn's(?: disease)?|hypothyroidism|psoriasis|migraines|gout|an(?:a)?emia|sleep apno?ea|adhd|ibs|dementia|glaucoma"
)
_DRUG = r"insulin|\w+(?:statin|pril|sartan|olol|dipine|prazole|formin|farin|oxetine|traline|pram|thyroxine|pentin)"
_POINTING = compile_ignore_case(
    r"\b(?:it|its|it's|this|that|these|those|them|you|your|yours|him|her|me|my|the|one|ones|how|what|where|when|why|who|both|either"
    r"|option|version|idea|answer|draft|plan|to|here|there|so|which|all|everything|nothing|anything|no|not|too|myself|being)\b"
)
_TEDIUM = compile_ignore_case(
    r"meeting|monday|morning|work|drama|nonsense|bullshit|people|small talk|email|exercise|commitment|deadline|jargon|buzzword|stupid"
    r"|idiot|spreadsheet|chore|cardio|math|responsibilit|effort|alarm|bad |boring|corporate|ing$"
)
_NOT_A_NAME = compile_ignore_case(
    rf"(?:{WEEKDAY}|I|Not|No|The|A|An|So|Very|Just|Here|Home|Back|Fine|Sorry|Right|Wrong|Sick|Ill|Away|Excel|Slack|Zoom|Hell"
    r"|Heaven|Denial|Fear|Hope|Narnia|Hogwarts|Mars|Python|Linux|Windows|Mac|Google Docs|Vim|Emacs|Chrome|Mud|Legion|Chinese|English"
    r"|French|German|Spanish|Italian|Indian|Japanese|Korean|American|British|Irish|Catholic|Jewish|Muslim|Christian|Vegan|Vegetarian|\w{1,30}(?:ese|ish)|Canadian|Australian|Mexican|Russian|Dutch|Greek|Thai)(?: .*)?"
)
_PROPER = re.compile(r"[A-ZÀ-Þ][\w'’.&-]*(?: (?:(?:of|de|upon|on|and|&) )?[A-ZÀ-Þ][\w'’.&-]*){0,3}")


def _is_name(text: str) -> bool:
    return bool(_PROPER.fullmatch(text)) and not _NOT_A_NAME.fullmatch(text) and not (text.isupper() and len(text) > 5)


def _is_place(text: str) -> bool:
    return text.lower() in places.in_english() or all(_is_name(part.removeprefix("the ")) for part in text.split(", "))


def _is_typed_name(text: str) -> bool:
    """After "my name is", one word in lower case is a name too, unless it describes the name."""
    describes = compile_ignore_case(
        r".{0,30}(?:ed|ing|ful|ous|ant|ble|al)|wrong|long|short|hard|common|rare|weird|private|secret|on|in|there|missing"
    )
    return _is_name(text) or (text.isalpha() and _is_name(text.title()) and not describes.fullmatch(text))


def _is_thing(text: str) -> bool:
    return (
        len(text.split()) <= 4 and not _POINTING.search(text) and not re.search(r"^an? |\d|\b[A-Z]$|[^\w\s'’-]", text)
    )


def _is_allergen(text: str) -> bool:
    return _is_thing(text) and (not _TEDIUM.search(text) or text.lower().endswith("sting"))


_BE = r"(?:'m|'re|'s| am| is| are|m)"
_HAVE = r"(?:'ve got|'s got| ha(?:ve|s)(?: got)?)"
_ADVERB = r"(?: (?:also|really|absolutely|just|now|currently|still|actually|recently|finally|severely|very|deathly|both)){0,5}"
_NOT = r" (?:don't|do not|doesn't|does not|dont)"
_CALLED = r"(?:'s name is| is called| is named|'s called)"
_ANY_MORE = r" any ?(?:more|longer)"

_RULES = [
    _rule("name", r"(?:'s)? name(?: is|'s) (?P<o>.+)", _is_typed_name),
    _rule("name", rf"{_BE} (?:called|named) (?P<o>.+)", _is_name),
    _rule("city", rf"{_ADVERB}(?: lives?|{_BE}{_ADVERB} (?:living|based)|'ve (?:been living|lived)(?=.{{0,100}} (?:for|since) )) in (?P<o>.{{1,100}}?)(?: (?:for|since|with) .{{1,100}})?", _is_place),
    _rule("city", rf"(?:'ve|'s| ha(?:ve|s))?{_ADVERB} (?:moved|relocated)(?: back| house)?(?: from .{{1,100}}?)? to (?P<o>.{{1,100}}?)(?: (?:from|for|with) .{{1,100}}| last (?:week|month|year)| yesterday| (?:\w+ ){{1,3}}(?:days?|weeks?|months?) ago)?", _is_place),
    _rule("city", rf"(?: no longer lives?|{_NOT} live(?=.{{0,100}}{_ANY_MORE})) in (?P<o>.{{1,100}}?)(?:{_ANY_MORE})?", retracts=True),
    _rule("hometown", rf"(?:{_BE}(?: originally)? from| grew up in| comes? from| home ?town is) (?P<o>.+)", _is_place),
    _rule("job", rf"(?:{_BE}{_ADVERB}|{_ADVERB} works? as|{_BE} working as) an? (?P<o>.{{1,100}}?)(?: (?:at|in|for|with) (?:[A-Z]|an? |the ).{{1,100}})?", _JOB, sentence="{s} works as {a} {o}"),
    _rule("job", rf"(?:{_BE} no longer|{_BE} not(?=.{{0,100}}{_ANY_MORE})) an? (?P<o>.{{1,100}}?)(?:{_ANY_MORE})?", _JOB, retracts=True),
    _rule("employer", rf"(?:{_ADVERB} works?(?: as an? .{{1,100}}?)? (?:at|for)|{_BE} working (?:at|for)| employer is) (?P<o>.{{1,100}}?)(?: as an? .{{1,100}})?", _is_name),
    _rule("employer", rf"(?: no longer works?|{_NOT} work(?=.{{0,100}}{_ANY_MORE})) (?:at|for) (?P<o>.{{1,100}}?)(?:{_ANY_MORE})?", retracts=True),
    _rule("school", rf"(?: stud(?:y|ies)|{_BE} (?:studying|a student)) at (?P<o>.+)", _is_name),
    _rule("school", r" (?:go|goes) to (?P<o>.{1,100} (?:School|Elementary|Primary|High|Academy|College|University))", _is_name),
    _rule("age", rf"(?:{_BE}| just turned) (?P<o>\d\d?) years old"),
    _rule("age", r"(?: is| just turned|'s) (?P<o>\d\d?)"),
    _rule("likes", r" favou?rite (?:food|dish|band|sport|colou?r|drink|author) is (?P<o>.+)", _is_thing),
    _rule("birthday", rf"(?:(?:'s)? birthday is| was born) (?:on )?(?:the )?(?P<o>\d\d?\w* (?:of )?{MONTH}|{MONTH} \d\d?\w*)"),
    _rule("diet", rf"(?:{_BE}{_ADVERB}|(?:'ve|'s| ha(?:ve|s)) (?:been|gone|become)| went| became) {_DIET}(?: for (?:\w+ ){{0,2}}years?| since \d{{4}})?"),
    _rule("diet", rf"(?:{_BE} no longer|{_BE} not(?=.{{0,100}}{_ANY_MORE})| stopped being) {_DIET}(?:{_ANY_MORE})?", retracts=True),
    _rule("avoids", rf"(?:{_NOT}| never| can't| cannot| no longer) (?:eat|drink)s? (?P<o>.{{1,100}}?)(?:{_ANY_MORE})?", _FOOD, lists=True, sentence="{s} does not eat or drink {o}"),
    _rule("allergy", rf"{_ADVERB}{_BE}{_ADVERB} allergic to (?P<o>.+)", _is_allergen, lists=True),
    _rule("allergy", rf"{_ADVERB}{_HAVE} an? (?:(?:severe|mild|serious|bad) )?(?P<o>.{{1,100}}) allergy", _is_allergen),
    _rule("allergy", rf"{_BE} (?:no longer|not(?: actually)?) allergic to (?P<o>.{{1,100}}?)(?:{_ANY_MORE}| after all)?", lists=True, retracts=True),
    _rule("condition", rf"{_ADVERB}(?:{_HAVE}| was diagnosed with) (?P<o>{_CONDITION})"),
    _rule("condition", rf"{_BE} (?P<o>diabetic|asthmatic|lactose intolerant|co?eliac)", sentence="{s} is {o}"),
    _rule("medication", rf"(?:{_ADVERB} takes?|{_BE} (?:on|taking)) (?P<o>{_DRUG})(?: daily| every .{{1,100}}| for .{{1,100}}| \w+ (?:times )?a day)?"),
    _rule("medication", rf"(?: no longer takes?| stopped taking) (?P<o>{_DRUG})", retracts=True),
    _rule("pet", rf"{_ADVERB}(?:{_HAVE}| adopted| got) an? (?P<kind>{_ANIMAL}),? (?:called|named) (?P<o>.+)", _is_name, sentence="{s} has a {kind} called {o}"),
    _rule("pet", rf" (?P<kind>{_ANIMAL}){_CALLED} (?P<o>.+)", _is_typed_name, sentence="{s} has a {kind} called {o}"),
    _rule("pet", rf"{_ADVERB}(?:{_HAVE}| adopted| keeps?| owns?) (?P<kind>an?|two|three|\d) (?P<o>{_ANIMAL})", sentence="{s} has {kind} {o}"),
    _rule("likes", rf"(?:{_ADVERB} (?:love|like|enjoy|adore)s?|{_BE} (?:really into|a (?:big|huge) fan of)|(?:'s)? (?:favou?rite )?hobby is) (?P<o>.+)", _is_thing, lists=True),
    _rule("dislikes", rf"{_ADVERB}(?: (?:hate|dislike|detest)s?| can't stand| cannot stand|{_NOT}(?: really)? (?:like|enjoy)| no longer (?:like|enjoy|love)s?) (?P<o>.{{1,100}}?)(?:{_ANY_MORE})?", _is_thing, lists=True),
]  # fmt: skip

ENGLISH = Language(
    lead=compile_ignore_case(
        r"^(?:(?:hi|hello|hey|oh|ok|okay|well|so|and|but|also|actually|anyway|btw|by the way|fyi|just so you know|for the record"
        r"|for context|update|correction|good news|note|these days|now|yes|yeah|thanks|please|pls|remember(?: that)?)\b[\s,:!]*)+"
    ),
    tail=compile_ignore_case(
        r"(?:,? (?:now|too|as well|these days|nowadays|again|btw|by the way|a lot|very much|so much|though|at all)){0,5}[\W_]{0,100}$"
    ),
    subject=compile_ignore_case(
        rf"(?:my|our) (?:(?:little|big|older|younger|eldest|youngest) )?(?P<kin>{KIN})(?:,? (?:is (?=\w+$))?(?P<name>(?-i:[A-Z][a-z]+)),?(?= |$))?\b"
        rf"|I have an? (?P<other_kin>{KIN}) (?:called|named) (?P<other_name>\w+)$"
        r"|(?P<same>he|she)\b|I(?=m |\b)|we\b|(?:my|our)(?= (?:name|home ?town|employer|birthday|favou?rite|hobby|"
        rf"{_ANIMAL})\b)"
    ),
    separator=compile_ignore_case(r",? (?:and|or) |, "),
    remember=compile_ignore_case(
        r"^(?:(?:also|and|oh|ok|please|can you|could you),? )*(?:remember|don't forget|keep in mind|make a note)(?: this)?"
        r"(?: that|:|(?= (?:my|our|I|I'm|we)\b)|(?= the .+ (?:is|are) )) (?P<o>.{6,400}?)[.!\s]{0,20}$"
    ),
    is_name=_is_name,
    rules=_RULES,
    drops_subjects=False,
)
