"""Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness."""

BLUE, ORANGE, GREEN, PINK, SKY, VERMILION, YELLOW = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
    "#f0e442",
)
INK, GREY = "#222222", "#888888"
CLASS_COLOURS = (BLUE, ORANGE, GREEN, PINK, SKY, VERMILION, GREY, YELLOW)


def class_colour(k: int) -> str:
    return CLASS_COLOURS[k % len(CLASS_COLOURS)]
