"""The constants of null placement, which the desk and the board share."""

from math import pi

MOST_NULLS = 32
FADE_DB = (1.5, 7.5)  # a null lets go between these levels above the taper's highest sidelobe
FADE_SPREAD_RAD = (1.3, pi / 2)  # no taper has a null where the elements' phases spread less than pi/2
MOST_CHANGE = 0.6  # of the taper's norm
SLOPE_STRENGTH = 0.95  # under 1, so that on a small array the nulls win
CLIPS = 4  # times that what stands above 1 is moved on to the other elements
