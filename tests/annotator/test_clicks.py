from types import SimpleNamespace

import numpy as np

from annotator.clicks import apply_click, largest_piece


def columns(*spans):
    mask = np.zeros((10, 40), bool)
    for start, stop in spans:
        mask[:, start:stop] = True
    return mask


def answering(*answers, prompts=None):
    remaining = iter(answers)

    def segment(points, labels, mask=None):
        if prompts is not None:
            prompts.append([x for (x, _), label in zip(points, labels, strict=True) if label])
        return SimpleNamespace(mask=next(remaining))

    return segment


def test_a_click_on_a_painted_mask_changes_only_the_piece_under_it():
    before, redrawn = columns((0, 10)), columns((3, 15), (30, 35))
    assert np.array_equal(apply_click(answering(redrawn), before, [(12, 5, True)], painted=False), redrawn)
    assert np.array_equal(apply_click(answering(redrawn), before, [(12, 5, True)], painted=True), columns((0, 15)))
    assert np.array_equal(apply_click(answering(redrawn), before, [(1, 5, False)], painted=True), columns((3, 10)))


def test_a_click_takes_effect_even_if_the_model_holds_to_its_answer():
    before = columns((0, 20))
    after = apply_click(answering(before, columns((15, 25))), before, [(17, 5, False)], painted=False)
    assert np.array_equal(after, columns((0, 15)))


def test_removing_a_look_alike_does_not_also_ask_to_keep_it():
    prompts, before = [], columns((0, 8), (20, 40))
    apply_click(answering(columns((0, 8)), prompts=prompts), before, [(4, 5, True), (30, 5, False)], painted=False)
    assert len(prompts[0]) == 4
    assert max(prompts[0]) < 8


def test_only_the_largest_piece_is_kept():
    assert np.array_equal(largest_piece(columns((0, 2), (5, 15))), columns((5, 15)))
    assert not largest_piece(columns()).any()
