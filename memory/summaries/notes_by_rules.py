"""Extracts summary notes without a model: the verbatim sentences that match each heading's patterns."""

import re
from collections.abc import Sequence
from zoneinfo import ZoneInfo

from memory.messages.message_loader import DecryptedMessage
from memory.models import Role
from memory.summaries.summary import MAX_NOTE_TOKENS, Heading, Note
from memory.text import dates, sentences, terms, tokens
from memory.text.date_patterns import MONTH, WEEKDAY
from memory.text.speech_acts import FIRST_PERSON, PREFERENCE, PROMISE

_NOT_A_PLACE = rf"(?!(?i:{MONTH}|{WEEKDAY}|I)\b)"
_PLACE = re.compile(
    rf"\b(?:in|at|to|from|near|visit(?:ed|ing)?|leaving for) (?:the )?{_NOT_A_PLACE}[A-Z]\w"
    r"|\b(?:Road|Street|Avenue|Station|Airport|Hotel|Hospital)\b|酒店|医院|机场|车站|公园|小区|大厦|地址|住在|搬到"
)
_CLOCK_TIME = re.compile(
    r"\b\d{1,2}(?::\d\d|\s?[ap]\.?m\b)|\b(?:at|by) (?:\d{1,2}\b|noon|midnight)|\d[:：]\d\d|[\d两三四五六七八九十]点"
    r"|[午晨上]一点",
    re.IGNORECASE,
)
_PERSON = re.compile(
    r"\b(?i:my|our) (?:\w+ )?(?:wife|husband|partner|son|daughter|mother|mum|mom|father|dad|brother|sister|aunt|uncle"
    r"|cousin|grand\w+|\w*friend|colleague|boss|manager|neighbou?r|doctor|dentist|teacher|landlord|client|name)\b"
    r"|\b(?:Dr|Mr|Mrs|Ms|Prof)\.? [A-Z]|\b(?:with|called|named|met|meet|meeting) [A-Z][a-z]"
    r"|我叫|我的?(?:妈|爸|哥|姐|弟|妹|母亲|父亲)|老婆|老公|妻子|丈夫|儿子|女儿|爷爷|奶奶|外婆|外公|同事|同学|朋友|老板"
    r"|经理|老师|医生|房东|客户"
)
_TASK = re.compile(
    r"\b(?:need|needs|have|has|got|going|plan|planning|want|trying|supposed) to\b|\b(?:must|deadline|due|to-?do"
    r"|working on|finished|completed|booked|cancell?ed|submitted|paid|ordered|remind me|budget)\b"
    r"|需要|打算|计划|准备|正在|还没|还要|得去|要去|完成|做完|订好|订了|取消|提交|截止|提醒我|预算|任务",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d{2}")
_MAX_SENTENCES_PER_MESSAGE = 200


def _classify_sentence(sentence: str, message: DecryptedMessage) -> list[Heading]:
    if sentences.is_question(sentence) and not (message.role == Role.USER and FIRST_PERSON.search(sentence)):
        return []
    if message.role != Role.USER:
        return ["commitments"] if PROMISE.search(sentence) else []
    matches: dict[Heading, object] = {
        "places": terms.extract_chinese_names(sentence, ("ns",)) or _PLACE.search(sentence),
        "times": dates.find_periods(sentence, message.at.date()) or _CLOCK_TIME.search(sentence),
        "people": _PERSON.search(sentence),
        "tasks": _TASK.search(sentence),
        "preferences": PREFERENCE.search(sentence),
        "commitments": PROMISE.search(sentence),
    }
    headings = [heading for heading, match in matches.items() if match]
    # A sentence with only a number, such as a booking code or an amount, is classified as a task.
    return headings or (["tasks"] if _NUMBER.search(sentence) else [])


def extract_notes(messages: Sequence[DecryptedMessage], zone: ZoneInfo) -> list[Note]:
    notes = []
    for message in messages:
        speaker = message.name or ("" if message.role == Role.USER else "assistant")
        for full_sentence in sentences.split_sentences(message.content)[:_MAX_SENTENCES_PER_MESSAGE]:
            sentence = tokens.truncate_middle(full_sentence.strip(), MAX_NOTE_TOKENS)
            if headings := _classify_sentence(sentence, message):
                annotated = dates.annotate_relative_dates(sentence, message.at.astimezone(zone))
                text = f"{speaker}: {annotated}" if speaker else annotated
                by_user, expires_at = message.role == Role.USER, message.visible_until
                notes += [Note(heading=h, text=text, by_user=by_user, expires_at=expires_at) for h in headings]
    return notes
