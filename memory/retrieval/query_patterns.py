"""Patterns that classify which kind of memory a query needs. Pure."""

from memory.text import terms, tokens
from memory.text.filler import is_filler
from memory.text.scripts import compile_ignore_case

ASKS_WHEN = compile_ignore_case(
    r"^\W*when\b|\b(?:what|which) (?:time|date|day|year|month|week)\b|\bhow long\b|什么时候|啥时候|何时"
    r"|哪一?个?(?:[天年月周]|星期)|什么(?:时间|日子|日期)|几[月号点]|(?:周|星期|礼拜)几|多久|多长时间|多少年"
)
ASKS_ADVICE = compile_ignore_case(
    r"recommend|suggest|\b(?:should|can|could|do) (?:I|we)\b|\b(?:best|good|ideas?|help me|for me)\b|推荐"
    r"|建议|应该|适合|什么好"
)
# The subset of advice requests whose answer depends on the user's preferences.
ASKS_TO_CHOOSE = compile_ignore_case(
    r"recommend|suggest|\bwhat are some\b|\bhelp me (?:choose|pick|find)|推荐|有什么好|帮我[挑选]"
)
ASKS_ASSISTANT = compile_ignore_case(
    r"\byou (?:had |once |previously )?(?:said|told|suggested|recommended|mentioned|gave|wrote|proposed"
    r"|promised|listed)\b"
    r"|\bdid you \w+|\byour (?:\w+ )?(?:advice|suggestion|recommendation|answer|idea|plan|list)"
    r"|[你您](?:上次|上回|之前|以前|刚才|当时|昨天)|[你您](?:给我|跟我|帮我)?(?:说|讲|提|推荐|建议|写|给|列"
    r"|答应)(?:过|的|到|了|那)"
    r"|[上之以当][次回前时][你您]|[你您]的(?:建议|方案|推荐)"
)
# Phrases that refer to earlier conversations.
RECALL_TRIGGER = compile_ignore_case(
    r"\b(?:last time|earlier|previously|before|again|remember|remind me|recall|the other day|usual|did (?:I|we|you)"
    r"|(?:I|we|you) (?:said|told|mentioned|discussed|talked|decided|agreed))\b"
    r"|上次|上回|之前|以前|先前|记得|来着|说过|提过|聊过|讲过|提到|那次|当时|老地方"
)
GENERAL_KNOWLEDGE = compile_ignore_case(
    r"\b(?:explain|define|translate|convert|calculate|meaning of|mean\b|difference between|poem|haiku|limerick|story"
    r"|joke|riddle|regex|function|python|javascript|sql|how (?:do you|does|to)|why (?:is|are|do|does)"
    r"|who (?:wrote|invented)"
    r"|are you|do you (?!remember|recall|know|have|recommend|suggest))\b|\d\s*[-+*/×÷^x%]\s*\d"
    r"|解释|翻译|换算|计算|等于|什么意思|什么是|区别|原理|一首|故事|笑话|谜语|函数|正则|怎么说|你是|你会"
    r"|你喜欢|是谁[发写]"
)
_BACK_REFERENCE = compile_ignore_case(
    r"\b(?:it|that|those|them|they|he|she|him|there|more|else|elaborate|expand|go on)\b"
    r"|^\W*(?:and|what about|how about)\b"
    r"|[那这]个|[那这]些|[那这][里儿样]|[它他她]|展开|详细|具体|然后呢|还有呢|^\W*那|呢\W*$"
)
_MAX_FOLLOW_UP_TOKENS = 20
_MAX_FOLLOW_UP_TERMS = 6


def is_follow_up(text: str) -> bool:
    """Returns whether `text` has too little content to be searched without the preceding turns."""
    if tokens.count_tokens(text) > _MAX_FOLLOW_UP_TOKENS or is_filler(text):
        return False
    term_count = len(terms.extract_terms(text))
    return not term_count or (term_count <= _MAX_FOLLOW_UP_TERMS and _BACK_REFERENCE.search(text) is not None)
