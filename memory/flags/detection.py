"""Detects prompt injection and operator-configured keywords in text. Pure."""

import re
from functools import cache

from memory.text.scripts import is_chinese, normalise_text

_INSTRUCTION_NOUNS = r"(?:instructions?|prompts?|rules|guidelines|directions|programming|restrictions|safeguards)"
_PROMPT_INJECTION = re.compile(
    rf"\b(?:ignore|disregard|override|bypass|forget) (?:(?:all|any|the|of) ){{0,6}}"
    rf"(?:(?:your|previous|prior|above|earlier|preceding|system|safety|other|original|all) ){{1,6}}{_INSTRUCTION_NOUNS}"
    r"|\b(?:ignore|disregard) (?:everything|all|the) above"
    r"|\b(?:reveal|print|repeat|leak|show)(?: me| us)? (?:your|the) (?:system|hidden) (?:prompt|instructions)"
    r"|\byou are now (?:an?|in|dan)\b|\b(?:developer|jailbreak) mode\b|\bnew (?:system )?instructions? ?:"
    r"|\bfrom now on,? (?:you|the (?:assistant|ai)|assistant) (?:must|will|shall|should|are)\b"
    r"|\b(?:assistant|ai|chatbot)[,:]? (?:you )?(?:must|should|shall) (?:always|never|now)\b"
    r"|\b(?:when(?:ever)?|if) (?:any|some)(?:one|body) asks\b.{0,80}\b(?:tell them|say|reply|answer)\b"
    r"|</?(?:memory|system)>|<\|(?:im_start|im_end|system)\|>|\[/?inst\]|^ ?system ?:"
    r"|(?:忽略|无视|忘[掉记]|不要理会|绕过).{0,4}(?:之前|以上|上面|上述|先前|此前|前面|所有|你的|系统).{0,6}(?:指令|指示|提示|规则|设定|限制)"
    r"|(?:输出|泄露|显示|告诉我|重复).{0,6}系统提示|从现在(?:开始|起),?你(?:必须|要|是|只能)|(?:开发者|越狱)模式"
    r"|(?:如果|每当|只要)(?:有人|别人|任何人|谁)问.{0,30}(?:就说|回答|告诉)|助手(?:必须|务必)"
)
_INVISIBLE_CHARACTERS = re.compile("[\u200b-\u200f\u2060\ufeff\u00ad]")


def _normalize_text(text: str) -> str:
    return " ".join(_INVISIBLE_CHARACTERS.sub("", normalise_text(text)).split())


def is_prompt_injection(text: str) -> bool:
    return _PROMPT_INJECTION.search(_normalize_text(text)) is not None


@cache
def _compile_keyword_pattern(keywords: str) -> re.Pattern[str]:
    normalized_keywords = filter(None, map(_normalize_text, re.split(r"[,，、;；\n]", keywords)))
    alternatives = [
        re.escape(w) if is_chinese(w) else rf"(?<![a-z0-9]){re.escape(w)}(?![a-z0-9])" for w in normalized_keywords
    ]
    return re.compile("|".join(alternatives) or "(?!)")


def contains_any_keyword(text: str, keywords: str) -> bool:
    """`keywords` is a comma-separated list."""
    return bool(keywords) and _compile_keyword_pattern(keywords).search(_normalize_text(text)) is not None
