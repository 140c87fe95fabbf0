"""The constants of null placement, which the desk and the board share."""

from math import pi

MOST_NULLS = 32
# A null inside a lobe is given up. Its strength falls from 1 to 0 as the taper's own field there rises
# through these levels above its highest sidelobe, in dB,
FADE_DB = (1.5, 7.5)
# and as the rms spread of the elements' phases towards it falls through these, under which no taper has one.
FADE_SPREAD_RAD = (1.3, pi / 2)
MOST_CHANGE = 0.6  # the limit on |weights - taper| / |taper|
SLOPE_STRENGTH = 0.95  # of the constraints that keep the peak in place; under 1, so that the nulls win
CLIPS = 4  # rounds of clipping the weights to 1 and restoring the nulls
