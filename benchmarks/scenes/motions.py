"""Smooth motions for decks and joints, as functions of time that start from rest."""

import math

import numpy as np

import bulletmovers as bm


def ramp(t, rise=2.0):
    """The time t, but starting from rest and reaching full rate after `rise` seconds."""
    return t * t / (2 * rise) if t < rise else t - rise / 2


def shuttle(t):
    return bm.CFrame((1.5 * (1 - math.cos(t)), 0, 0))


def lift(t):
    return bm.CFrame((0, 0, 1.5 * (1 - math.cos(t))))


def turntable(t):
    return bm.CFrame.angles(0, 0, ramp(t))


def six_dof(t):
    s = [1 - math.cos(rate * t) for rate in (0.9, 0.7, 1.3, 1.1, 0.8, 0.5)]
    return bm.CFrame.from_orientation(0.08 * s[3], -0.08 * s[4], 0.5 * s[5]) + np.multiply(
        s[:3], (0.6, 0.5, 0.3)
    )


MOTIONS = [shuttle, lift, turntable, six_dof]


def play(deck, motion):
    """Give the deck `motion`, from where it is."""
    home = deck.get_pivot()
    return bm.Playback(deck, lambda t: motion(t) + home.position)


def work(t):
    """Joint positions for the machine."""
    return {
        0: 0.5 * (1 - math.cos(1.1 * t)),
        "joint2": 1 - math.cos(0.7 * t),
        2: 0.4 * (1 - math.cos(1.3 * t)),
    }
