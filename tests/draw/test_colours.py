from itertools import combinations

import cv2
import numpy as np

from tfrec_cli.draw.colours import IGNORED_COLOUR, ClassColours


def least_distance(colours):
    """In CIELAB, as OpenCV converts to it. About 2 is the least that the eye can tell."""
    lab = cv2.cvtColor(np.float32([colours]) / 255, cv2.COLOR_RGB2Lab)[0]
    return min(np.linalg.norm(one - other) for one, other in combinations(lab, 2))


def test_a_dozen_classes_are_far_apart_and_no_two_share_a_colour():
    colours = [ClassColours().of_mask(value) for value in range(256)]
    assert least_distance([*colours[:12], IGNORED_COLOUR]) > 25
    assert len(set(colours)) == 256


def test_the_few_that_are_shown_of_many_classes_are_far_apart():
    colours = ClassColours([str(number) for number in range(80)])
    shown = [colours.of_box(label) for label in (79, 41, 0, 43, 44, 60, 56, 39)]
    assert least_distance(shown) > 25 and colours.of_box(41) == shown[1]


def test_a_datasets_own_colours_come_first():
    colours = ClassColours(own=[(1, 2, 3), (4, 5, 6)], ignore_value=255)
    assert (colours.of_mask(1), colours.of_mask(255)) == ((4, 5, 6), IGNORED_COLOUR)
