"""Pure detection of the clauses in which the speaker asserts something.

Quotations, text to translate or role-play, hypotheticals, reported speech and jokes are excluded. Neither the
rules nor a model may extract a fact from them.
"""

import re
from dataclasses import dataclass

from memory.text import secrets, sentences
from memory.text.scripts import compile_ignore_case

_QUOTED = compile_ignore_case(
    r"```[^`]*```|(?m:^>.*)|\"[^\"\n]{1,600}\"|“[^“”]{1,600}”|「[^「」]{1,600}」|《[^《》]{1,100}》"
    r"|(?<![\w])['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,300}['’](?!\w)"
)
# A match marks the whole message as non-literal.
_NON_LITERAL_CUE = compile_ignore_case(
    r"\b(?:just kidding|jk|only joking|yeah,? (?:sure|right)|sarcas\w+|not really|in my dreams?|that's a lie"
    r"|made (?:that|it) up"
    r"|two truths|role-?play\w*|pretend\w*|in character|let's play)\b|\s/s\b"
    r"|开玩笑|骗你的|逗你|才怪|瞎编|做梦|梦[见到里]|角色扮演|扮演|假装"
)
# The text after a match is input for a task, not the speaker's own assertion.
_FRAMING_CUE = compile_ignore_case(
    r"\b(?:translat\w+|proofread|rewrite|rephrase|paraphrase|grammar|how (?:do|would) (?:you|I) say"
    r"|repeat after|imagine"
    r"|suppose|supposing|let's say|assum(?:e|ing)|hypothetical\w*|fiction\w*"
    r"|(?:example|sample|test) (?:sentence|data|text|input)"
    r"|word problem|riddle|lyrics?|(?:my|the|a) (?:character|protagonist|narrator)|act as|you are now"
    r"|you're (?:a|an|my))\b"
    r"|^\W{0,5}say\b|翻译|译成|病句|润色|改写|例句|造句|应用题|测试数据|假设|假定|想象|设定|虚构|主角|主人公"
    r"|台词|歌词|怎么说|跟我[读念]"
)
# A match excludes the rest of its sentence.
_HYPOTHETICAL_CUE = compile_ignore_case(
    r"\b(?:if|unless|whether|wish|hope|maybe|perhaps|might|someday|one day|said|says|claims?|thinks?|thought"
    r"|wrote|writes"
    r"|told|heard|rumou?r|as though|used to|back when|when I was|as a (?:kid|child))\b"
    r"|如果|假如|要是|万一|假使|若是|的话|希望|但愿|说不定|也许|可能|哪天|[他她人们妈爸]说|(?<![我你便实说来])(?:说|问|写道|讲|喊)(?=[，：])|听说|说过|以为"
    r"|据说|以前|曾经|小时候|那时|当年|原来"
)
# After these headings, a colon introduces the speaker's own assertion.
_SPEAKER_HEADING = compile_ignore_case(
    r"(?:fyi|btw|note|update|remember(?: this| that)?|about me|correction|news|ps|记住|记一下|记下|更新|更正"
    r"|备注|介绍(?:一下)?(?:自己)?|对了)\W*$"
)
_COLON = re.compile(r"(?<!\d):(?!//)|：")
_CLAUSE_BOUNDARY = compile_ignore_case(
    r"[,;，、](?=\s*(?:I|my|we|our|he|she|so|but|please|can|could|what|which|how|any|where)\b)|;"
    r"|，(?!名?叫|名字)|\s[-–—]+\s|—"
    r"|,?\s(?:and|but|so|because|since|though)\s(?=(?:I|my|we|our|he|she)\b)"
)


@dataclass(frozen=True)
class Clause:
    text: str
    start: int
    sentence: str
    is_question: bool

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def _find_cue_clause_start(cue: re.Pattern[str], text: str) -> int:
    """Returns the start offset of the clause that matches `cue`, or `len(text)` if there is no match."""
    match = cue.search(text)
    if match is None:
        return len(text)
    return max(
        (
            boundary.end()
            for boundary in _CLAUSE_BOUNDARY.finditer(text, 0, match.end())
            if boundary.end() <= match.start()
        ),
        default=0,
    )


def find_asserted_clauses(message: str) -> list[Clause]:
    if _NON_LITERAL_CUE.search(message):
        return []
    # A short quotation can be a name or a title. A longer one is reported speech, and is masked.
    masked_text = _QUOTED.sub(lambda quote: quote[0] if _is_quoted_name(quote[0]) else "\0" * len(quote[0]), message)
    asserted_clauses, offset = [], 0
    for sentence in sentences.split_sentences(masked_text):
        frame_start = _find_cue_clause_start(_FRAMING_CUE, sentence)
        if frame_start < len(sentence) and re.search(
            r"\b(?:this|that|it|above) (?:in)?to\b|上面|这句", sentence, re.IGNORECASE
        ):
            # "I live in Rome. Translate this into French."
            return []
        end = min(frame_start, _find_cue_clause_start(_HYPOTHETICAL_CUE, sentence))
        if (colon := _COLON.search(sentence, 0, end)) and _SPEAKER_HEADING.search(sentence[: colon.start()]):
            colon = None
        asserted_clauses += _split_sentence(message, sentence, offset, colon.start() if colon else end)
        if colon or frame_start < len(sentence):
            break
        offset += len(sentence)
    return asserted_clauses


def _is_quoted_name(quoted: str) -> bool:
    return len(quoted) <= 30 and not re.search(r"\b(?:I|my|we)\b|我|^>|^`", quoted, re.IGNORECASE)


def _split_sentence(message: str, sentence: str, offset: int, end: int) -> list[Clause]:
    boundaries = list(_CLAUSE_BOUNDARY.finditer(sentence, 0, end))
    sentence_text, sentence_clauses = message[offset : offset + len(sentence)].strip(), []
    for clause_start, clause_end in zip(
        [0, *(boundary.end() for boundary in boundaries)],
        [*(boundary.start() for boundary in boundaries), end],
        strict=True,
    ):
        segment = sentence[clause_start:clause_end]
        text = segment.strip()
        if text and "\0" not in text and secrets.PLACEHOLDER not in text and not secrets.find_secrets(text):
            sentence_clauses.append(
                Clause(text, offset + clause_start + segment.index(text), sentence_text, sentences.is_question(text))
            )
    return sentence_clauses
