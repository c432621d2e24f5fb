"""Fit the weights of the ranking and of the gate, and report them cross-validated by conversation."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from benchmarks import report, scoring, synthetic_data
from benchmarks.histories import History, Question
from benchmarks.offline import OfflineIndex, PreparedQuery
from memory.retrieval import gate, ranking
from memory.retrieval.ranking import RankedCandidates
from memory.text.scripts import is_chinese

_FOLD_COUNT = 5
# This data set trains only the gate, because its evidence is still the named person's own messages.
_THIRD_PERSON_DATASET = "third persons"
_RANKING_PENALTY, _GATE_PENALTY = 3e-3, 3e-4
# The cost of omitting a relevant memory, relative to the cost of including irrelevant chunks.
_FALSE_NEGATIVE_COST = 1.5
# Bounds for weights that the training data cannot determine. Its evidence is never an assistant's reply or a short
# answer, and seldom shares terms with the question, although real queries need all three. Few of its questions
# refer to the past explicitly.
_WEIGHT_BOUNDS = {
    "keyword": (0.5, np.inf),
    "meaning_of_question_before": (0.5, np.inf),
    "by_assistant": (-2.5, 0),
    "statement_for_self": (0, 1.5),
    "meaning_beyond_doubt": (-0.5, 0),
    # Below this, one more shared word could lower a score.
    "meaning_from_keyword": (-0.4, 0),
    "trigger": (3, np.inf),
    "general": (-np.inf, -1),
    "asks_to_choose": (0, np.inf),
    "best_meaning": (0.5, np.inf),
    "best_keyword": (0.5, np.inf),
}


def _get_weight_bounds(names: list[str]) -> np.ndarray:
    return np.array([_WEIGHT_BOUNDS.get(name, (-np.inf, np.inf)) for name in names])


@dataclass(frozen=True)
class Example:
    store: OfflineIndex
    fold: int
    prepared_query: PreparedQuery
    # None for a message that needs no memory.
    question: Question | None
    dataset: str

    def rank_candidates(self, weights: dict[str, float]) -> RankedCandidates:
        return RankedCandidates(
            [self.prepared_query.candidates], now=self.prepared_query.query.at.timestamp(), weights=weights
        )


def _compute_sample_weights(examples: list[Example]) -> np.ndarray:
    """Returns a weight for each example, lower in larger data sets, so that the largest does not dominate the fit."""
    sizes = Counter(example.dataset for example in examples)
    sample_weights = np.array([sizes[example.dataset] ** -0.25 for example in examples])
    return sample_weights / sample_weights.sum()


def fit_ranking(examples: list[Example]) -> dict[str, float]:
    """Minimises a listwise softmax loss, which maximises the probability of the evidence among the candidates."""
    rankings = [example.rank_candidates({}) for example in examples]
    signals = np.concatenate([ranked.signals.T for ranked in rankings]).astype(float)
    deviations = signals.std(axis=0) + 1e-6
    signals /= deviations
    example_indexes = np.repeat(np.arange(len(rankings)), [len(ranked.rows) for ranked in rankings])
    targets = np.concatenate(
        [
            [
                sample_weight
                / len(entry.question.evidence)
                * (entry.store.results[row][1][0] in entry.question.evidence)
                for row in ranked.rows
            ]
            for entry, ranked, sample_weight in zip(examples, rankings, _compute_sample_weights(examples), strict=True)
        ]
    )
    target_sums = np.bincount(example_indexes, targets)

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = signals @ weights
        odds = np.exp(scores)
        totals = np.bincount(example_indexes, odds)
        value = target_sums @ np.log(totals) - targets @ scores + _RANKING_PENALTY * weights @ weights
        return value, (
            odds * (target_sums / totals)[example_indexes] - targets
        ) @ signals + 2 * _RANKING_PENALTY * weights

    weights = (
        minimize(
            compute_loss,
            np.zeros(len(deviations)),
            jac=True,
            bounds=_get_weight_bounds(rankings[0].signal_names) * deviations[:, None],
        ).x
        / deviations
    )
    return dict(zip(rankings[0].signal_names, weights.round(3).tolist(), strict=True))


def fit_gate(examples: list[Example]) -> dict[str, float]:
    """Logistic regression on whether a message has evidence in its history."""
    positives, negatives = [e for e in examples if e.question], [e for e in examples if not e.question]
    rows = [
        gate.compute_gate_signals(e.prepared_query.query, e.rank_candidates({}), e.prepared_query.scale)
        for e in positives + negatives
    ]
    signals = np.array([list(row.values()) for row in rows], float)
    signals[len(positives) :] *= -1
    sample_weights = np.concatenate(
        [_FALSE_NEGATIVE_COST * _compute_sample_weights(positives), _compute_sample_weights(negatives)]
    )

    def compute_loss(weights: np.ndarray) -> float:
        return sample_weights @ np.logaddexp(0, -signals @ weights) + _GATE_PENALTY * weights @ weights

    return dict(
        zip(
            rows[0],
            minimize(compute_loss, np.zeros(signals.shape[1]), bounds=_get_weight_bounds(list(rows[0])))
            .x.round(3)
            .tolist(),
            strict=True,
        )
    )


def fit_weights(examples: list[Example]) -> dict[str, dict[str, float]]:
    return {
        "ranking": fit_ranking([e for e in examples if e.question and e.dataset != _THIRD_PERSON_DATASET]),
        "gate": fit_gate(examples),
    }


def _remove_speaker_names(history: History) -> History:
    """Makes the questions refer to people whom the messages only mention, as questions about relatives do."""
    return replace(
        history, dataset=_THIRD_PERSON_DATASET, messages=[replace(m, name=None, role="user") for m in history.messages]
    )


def build_examples(histories: list[History]) -> list[Example]:
    examples, folds = [], {}
    for index, history in enumerate(histories):
        # A derived history has the id of its source, and must be in the same fold.
        store, fold = OfflineIndex(history), folds.setdefault(history.id, index % _FOLD_COUNT)
        examples += [
            Example(store, fold, store.prepare_query(q.text, q.at), q, history.dataset) for q in history.questions
        ]
        language = "zh" if is_chinese(history.messages[0].content) else "en"
        # There are many new-user histories, so each gets only every sixth small-talk message.
        step = 6 if len(history.questions) < 6 else 1
        negative_texts = {
            "small talk": synthetic_data.load_memory_independent_messages(language, fitted=True)[index % step :: step],
            "near misses": synthetic_data.load_near_misses(history),
        }
        for kind, texts in negative_texts.items():
            queries = (store.prepare_query(text, history.questions[0].at) for text in texts)
            examples += [Example(store, fold, query, None, f"{history.dataset}, {kind}") for query in queries]
    return examples


def cross_validate(examples: list[Example]) -> None:
    metrics = defaultdict(list)
    for fold in range(_FOLD_COUNT):
        weights, gate_weights = fit_weights([example for example in examples if example.fold != fold]).values()
        for held_out in (example for example in examples if example.fold == fold and example.question):
            ranked = held_out.rank_candidates(weights)
            hits = list(
                ranked.iter_best_hits(
                    ~ranked.is_fact,
                    duplicate_threshold=held_out.prepared_query.query.duplicate_threshold,
                    budget=scoring.TOKEN_BUDGET,
                )
            )
            results = [held_out.store.results[hit.id.int >> 64] for hit in hits]
            recall_at_10, unlimited_recall = (
                scoring.compute_evidence_recall(held_out.question, islice(results, n), held_out.store.contents)
                for n in (10, None)
            )
            metrics[held_out.dataset].append(
                (
                    recall_at_10,
                    unlimited_recall,
                    recall_at_10
                    * gate.is_open(held_out.prepared_query.query, ranked, held_out.prepared_query.scale, gate_weights),
                )
            )
    report.print_table(
        ["Cross-validated", "Questions", "Quality", "With `limit` lifted", "Behind the gate"],
        [[dataset, len(rows), *np.mean(rows, axis=0)] for dataset, rows in metrics.items()],
    )


def run_benchmark(histories: list[History], filler: list[Path], *, write: bool) -> None:
    synthetic_histories = synthetic_data.build_all_histories(filler, fitted=True)
    new_users = [
        part for history in synthetic_histories for part in synthetic_data.split_into_new_user_histories(history)
    ]
    unnamed = [_remove_speaker_names(history) for history in histories if len({m.name for m in history.messages}) == 2]
    examples = build_examples(histories + synthetic_histories + new_users + unnamed)
    cross_validate(examples)
    if write:
        Path(ranking.__file__).with_name("weights.json").write_text(json.dumps(fit_weights(examples), indent=2) + "\n")
