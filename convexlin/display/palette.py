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
FURTHER_COLOURS = ("#7b3fb0", "#8c5a2b", INK, "#94c11f")  # not theirs: past eight classes, shapes tell more


def class_colour(k: int) -> str:
    colours = CLASS_COLOURS + FURTHER_COLOURS
    return colours[k % len(colours)]
