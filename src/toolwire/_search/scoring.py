"""Combining the scores of a query's terms, and of embeddings, into a list of documents."""

from heapq import nlargest
from math import sqrt, sumprod
from typing import NamedTuple

from toolwire._search.lexical import LexicalIndex, Postings
from toolwire._search.query import parse_query

_PHRASE_WEIGHT = 0.4
_EMBEDDING_WEIGHT = 0.6
_REDUNDANCY_PENALTY = 0.3
_EXTRA_CANDIDATE_COUNT = 30  # How many documents beyond the limit are scored in full.
# Candidates are chosen by the rarest terms: at least this many, and as many as have this many matches in all.
_MIN_SELECTING_TERMS = 8
_MAX_SELECTING_POSTINGS = 2000


class WeightedPostings(NamedTuple):
    postings: Postings
    weight: float


def rank_documents(index: LexicalIndex, text: str, limit: int, similarities: list[float] | None) -> list[int]:
    """Return the indexes of the best documents for the query `text`, best first."""
    query = parse_query(text, index)
    terms = [WeightedPostings(index.find_postings(term.text, term.is_prefix), term.weight) for term in query.terms]
    terms = sorted((term for term in terms if term.postings), key=lambda term: len(term.postings))
    if similarities is None:
        scores = _sum_scores(_select_rare_terms(terms))
        embedding_scores = {}
    else:
        scores = _sum_scores(terms)
        embedding_scores = _scale_similarities(similarities, scores)
        scores = {document: score + scores.get(document, 0.0) for document, score in embedding_scores.items()}
    documents = set(nlargest(limit + _EXTRA_CANDIDATE_COUNT, scores, key=scores.__getitem__))
    for first_word, second_word in query.word_pairs:
        if index.find_postings(second_word).keys() & (index.find_postings(first_word).keys() & documents):
            terms.append(WeightedPostings(index.find_postings(f"{first_word} {second_word}"), _PHRASE_WEIGHT))
    candidate_postings = [
        {document: weight * postings[document] for document in matches}
        for postings, weight in terms
        if (matches := postings.keys() & documents)
    ]
    initial_scores = {document: embedding_scores.get(document, 0.0) for document in sorted(documents)}
    return _select_diverse(initial_scores, candidate_postings, limit)


def _select_rare_terms(terms: list[WeightedPostings]) -> list[WeightedPostings]:
    """Return the start of `terms`, which are ordered by rarity. The rest are costly to sum, and score little."""
    posting_count = 0
    for term_count, term in enumerate(terms):
        posting_count += len(term.postings)
        if term_count >= _MIN_SELECTING_TERMS and posting_count > _MAX_SELECTING_POSTINGS:
            return terms[:term_count]
    return terms


def _sum_scores(terms: list[WeightedPostings]) -> Postings:
    scores: Postings = {}
    for postings, weight in terms:
        for document, score in postings.items():
            scores[document] = scores.get(document, 0.0) + weight * score
    return scores


def _scale_similarities(similarities: list[float], lexical_scores: Postings) -> Postings:
    """Scale `similarities` so that their standard deviation has a fixed ratio to that of `lexical_scores`."""
    count = len(similarities)
    ratio = _compute_deviation(list(lexical_scores.values()), count) / _compute_deviation(similarities, count)
    factor = ratio * _EMBEDDING_WEIGHT / (1 - _EMBEDDING_WEIGHT)
    return {document: factor * similarity for document, similarity in enumerate(similarities)}


def _compute_deviation(values: list[float], count: int) -> float:
    """Return the standard deviation of `values` padded with zeros to `count`, or 1 if they are all equal."""
    variance = sumprod(values, values) / count - (sum(values) / count) ** 2
    return sqrt(variance) if variance > 1e-12 else 1.0


def _select_diverse(scores: Postings, term_postings: list[Postings], limit: int) -> list[int]:
    """Add `term_postings` to `scores`, and select the best documents.

    A term counts less once a selected document matches it, so that each part of a query gets a match.
    """
    for postings in term_postings:
        for document, term_score in postings.items():
            scores[document] += term_score
    covered_scores = [0.0] * len(term_postings)
    selected: list[int] = []
    while scores and len(selected) < limit:
        best = max(scores, key=scores.__getitem__)
        selected.append(best)
        del scores[best]
        for term_index, postings in enumerate(term_postings):
            if best in postings and (best_score := postings.pop(best)) > (previous := covered_scores[term_index]):
                covered_scores[term_index] = best_score
                for document, term_score in postings.items():
                    if term_score > previous:
                        scores[document] -= _REDUNDANCY_PENALTY * (min(term_score, best_score) - previous)
    return selected
