"""Detects messages without information: greetings, thanks and acknowledgements."""

import re

from memory.text.scripts import normalise_text

_FILLER = re.compile(
    r"""\b(?:ok(?:ay)?|k|yes|yeah|yep|yup|no|nope|sure|thanks?|thank\ you|thx|ty|cheers|so\ much|very\ much|a\ lot
    |hi|hello|hey|there|bye|goodbye|see\ (?:you|ya)|later|good\ (?:morning|afternoon|evening|night)|got\ it|i\ see
    |great|cool|nice|good|fine|perfect|awesome|alright|all\ right|right|sounds|makes\ sense|will\ do|noted|please
    |you'?re\ welcome|no\ problem|no\ worries|how\ are\ you|go\ on|continue|lol|(?:ha){2,}|hm+|oh|ah|wow|ugh|oops|yay)\b
    |不客气|没问题|没关系|知道了|辛苦了|早上好|中午好|下午好|晚上好|太好了|太棒了|不用了|谢谢[你您]?|多谢|感谢|非常
    |[你您]好|再见|拜拜|晚安|早安|收到|明白|了解|可以|继续|不错|是的|在吗|[好的嗯哦噢啊呀哈嘿嗨喂唉哎哇呵嘻对行了啦吧呢谢]
    |[\W_]""",
    re.VERBOSE,
)
_MAX_FILLER_LENGTH = 80


def is_filler(text: str) -> bool:
    text = text.strip()
    return len(text) <= _MAX_FILLER_LENGTH and not _FILLER.sub("", normalise_text(text))
