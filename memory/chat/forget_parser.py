"""Parses forget requests, and confirmations of their previews, in chat messages. No I/O.

"Delete the second paragraph" and "don't forget the milk" are not requests, so a verb other than "forget" requires
an explicit reference to memory.
"""

import re
from typing import NamedTuple

from memory.erasure import description_matching
from memory.text import terms, tokens
from memory.text.scripts import normalise_text
from memory.text.speech_acts import FIRST_PERSON

_MAX_REQUEST_TOKENS = 80
_POLITE = (
    r"\b(?:please|pls|plz|actually|now|just|ok|okay|hey|so|also|and|oh|wait|kindly|thanks|completely"
    r"|(?:can|could|will|would) (?:you|u)(?: mind)?|is it possible for you to|i(?:'d| would)? (?:want|need"
    r"|like) you to|you can)\b"
)
_ERASE = (
    r"(?:(?:delet|eras|remov|wip|clear|scrub|strik|purg|discard|drop)(?:e|ing)?|get rid of|take(?=.{0,80} out of))\b"
)
_FORGET = r"(?:forget(?:ting)?|unremember|unlearn|pretend (?:that )?i (?:never|didn't))\b(?!-)"
_NOT_KEEP = (
    r"(?:stop|don't|do not|i'd rather you (?:didn't|not)|i don't want you(?: to)?)"
    r" (?:remember|keep|stor|sav|retain|record)(?:e|ing)?\b"
)
_MEMORY = (
    r"(?:from |out of )?(?:your|ur) (?:memory|memories|records?|notes|logs?)|from memory|\bmemor(?:y|ies) (?:about"
    r"|of|on)"
    r"|(?:i|we)(?:'ve)? (?:just |ever )?(?:said|told you|mentioned|shared)|(?:stored|saved) (?:information|data"
    r"|details)"
    r"|you(?:'ve| have)? (?:know|remember|saved|stored|learn\w+)|off the record|(?:was|is) private"
    r"|i shouldn't have (?:told you|said|mentioned|shared)|is not something i want \w+"
)
_ZH_ERASE = r"删除?|清除|清[掉空]|抹[掉去除]|擦掉|去掉|移除|不要了"
_ZH_FORGET = r"忘(?:掉|记|了|一下|干净)|遗忘"
_ZH_NOT_KEEP = r"(?:别|不要|不用)再?(?:记[着住得下]?来?|存下?来?|保[存留]|留(?=记录|在))|我不想让你记[得住着]"
_ZH_MEMORY = (
    r"从?你?的?记忆[里中]?|你[记存][住得下]?的|我?(?:后悔|不该)?(?:[跟和对]你(?:说|聊|讲|提)过?|告诉过?你)的?|我不该说的|是隐私"
    r"|就?当(?:我没说过|从来不知道)|(?:有关|相关)的(?:记录|信息)"
)


def _build_imperative_pattern(verb: str) -> str:
    return rf"(?:^|[,.;!?] |\b(?:so|and) )(?:{_POLITE}[\s,]*+){{0,8}}{verb}"


_MEMORY_REFERENCE = re.compile(f"{_MEMORY}|{_ZH_MEMORY}")
_ERASE_COMMAND = re.compile(f"{_build_imperative_pattern(_ERASE)}|{_ZH_ERASE}")
_FORGET_COMMAND = re.compile(
    rf"{_build_imperative_pattern(_FORGET)}|{_build_imperative_pattern(_NOT_KEEP)}"
    rf" (?:any of )?(?:my|that|this|it|what|where|anything)\b|{_ZH_NOT_KEEP}"
    rf"|(?:^|[,请你]|你能(?:不能)?|麻烦|赶紧|彻底|都|把.{{1,100}})(?:{_ZH_FORGET})"
)
_FALSE_POSITIVE = re.compile(
    r"forget (?:about )?it\b|forget (?:about )?(?:that|the \w+),|forget about \w+ing\b|\binstructions?\b"
    r"|from (?:this|the|my) "
    r"|forgive and forget|(?:别|不要|不能|不许)删|^(?:how|why|what|did|should|write)\b"
    r"|[\"“《].{0,100}(?:forget|忘).{0,100}[\"”》]"
    r"|(?:别|不要|(?<!能)不能|不会|没有?|又|老是?|总是?|差点|永远|是不是|我|我都)忘|想把|忘(?:了|记)[就告说买带拿关吃写交问密]|忘不|忘掉烦恼"
    r"|怎么|如何|要不要|提醒|为什么|算了"
)
# The text that remains after these patterns are removed is the request's topic.
_REQUEST_BOILERPLATE = re.compile(
    rf"{_POLITE}|{_NOT_KEEP}|\b{_FORGET}|\b{_ERASE}|{_MEMORY}|\b(?:any ?more|right now|yesterday|let's keep"
    r"|mentioned|please do"
    r"|last (?:bit|part|message|thing)|(?:all |the |any )?mentions? of|(?:related|relating) to"
    r"|any(?:thing)?|everything|whatever)\b"
    rf"|{_ZH_NOT_KEEP}|{_ZH_MEMORY}|{_ZH_ERASE}|{_ZH_FORGET}|请你?|麻烦你?|[帮给]我|你?能不能|你能|我希望你|赶紧|彻底|统统|以后|现在|对了"
    r"|谢[谢啦]|凡是提到|关于|你对|[把将]|所有|一下|记录|刚[才刚]?说?的?|上面|昨天|[这那](?:[条句段些个]话?|[件回]?事儿?)|的部分"
    r"|(?<=[掉了除])[了吧吗哈]+|你?都|[吧吗哈了]+(?=\W|$)"
)
_DANGLING_PARTICLE = re.compile(r"^(?:(?:on|of) |[话掉]$)")
_YES = re.compile(
    r"(?:yes|yeah|yep|y|ok|okay|sure|confirm(?:ed)?|go ahead|do it|please|thanks|(?:erase|delete|forget) (?:it"
    r"|them)(?: all)?"
    r"|是的?|对|好的?|嗯|行|可以|确[认定]|删[掉除了]?|忘掉|都|吧|谢谢|[\s,.!，。！])+"
)
_KEEP_CLAUSE = re.compile(
    r"(?:but |不过|但是?)?(?:keep|except|spare|保留|留下|留着|除了)((?:\d|and"
    r"|[\s,，、和第条#])++)[.!。！]?$"
)
_NO = re.compile(
    r"(?:no|nope|n|cancel|never ?mind|don't|keep (?:it|them)(?: all)?|thanks|不[用要删]?了?|算了|取消|别删了?"
    r"|[\s,.!，。！])+"
)


class ForgetRequest(NamedTuple):
    # Empty if the request refers to the previous message.
    topic: str
    # Whether it explicitly concerns memory. If not, and nothing matches, it is handled as an ordinary message.
    is_explicit: bool


def parse_request(message: str) -> ForgetRequest | None:
    text = (
        normalise_text(message).strip()
        if len(message) < 400 and tokens.count_tokens(message) <= _MAX_REQUEST_TOKENS
        else ""
    )
    mentions_memory = _MEMORY_REFERENCE.search(text) is not None
    if not (
        _FORGET_COMMAND.search(text) or (mentions_memory and _ERASE_COMMAND.search(text))
    ) or _FALSE_POSITIVE.search(text):
        return None
    fragments = [
        fragment.strip(" 的") for fragment in re.split(r"\0|[,.!?;。](?!\w*\d)", _REQUEST_BOILERPLATE.sub("\0", text))
    ]
    fragments = [_DANGLING_PARTICLE.sub("", fragment) for fragment in fragments]
    topic = max(
        (description_matching.extract_subject(fragment) for fragment in fragments if terms.extract_terms(fragment)),
        key=len,
        default="",
    )
    return ForgetRequest(topic, mentions_memory or not topic or FIRST_PERSON.search(topic) is not None)


def parse_confirmation(message: str) -> list[int] | bool | None:
    """Returns True for yes, False for no, the item numbers to keep for a yes with exceptions, or else None."""
    text = normalise_text(message).strip() if len(message) < 200 else ""
    if (keep_match := _KEEP_CLAUSE.search(text)) and (
        not keep_match.start() or _YES.fullmatch(text[: keep_match.start()])
    ):
        return [int(number) for number in re.findall(r"\d+", keep_match[1])] or None
    if not re.search(r"\w", text.replace("thanks", "").replace("谢谢", "")):
        return None
    return True if _YES.fullmatch(text) else False if _NO.fullmatch(text) else None
