"""Every tuning constant of the Kalman controller. docs/method.md gives the equations that they enter.

Variances are of one element's weight, with the strongest nominal current as 1. Distances are in u-v. A field
is relative to the ideal beam's peak, and the power of a field or of an error is its squared magnitude.
"""

# The untrained network.
NEURONS = 46  # with the two constants, its covariance fills whole registers
CENTRE_RADIUS = 1.3  # past the horizon, so that low beams have neurons on every side
NEURON_WIDTH, WIDEST_NEURON = 18.0, 4.0  # a neuron's variance is min(WIDTH radius^2 / neurons, WIDEST)

# The default drive limit is so far above the strongest nominal current, but so far short of saturation.
DRIVE_ROOM_DB, SATURATION_MARGIN_DB = 3.0, 1.5

# The prior.
BIAS_PRIOR, LOCAL_PRIOR, MOST_NEURON_VARIANCE = 1.8e-3, 1e-4, 3e-4
NEURON_SHARE = 0.04  # until the confidence is 1, a neuron's variance is at least this times mean|c|^2
CALIBRATED_SHARE = 0.3  # of a calibration's uncertainty goes to the bias, and as much to all the neurons
CALIBRATED_LOCAL_SHARE = 0.03  # and this to the local correction

# Process noise.
BIAS_DRIFT = 2e-10  # added at each update
NEURON_DRIFT = 2e-9  # added to one neuron at each update
LOCAL_DISTANCE = 3.5  # |du| + |dv| over which the local correction fades
LOCAL_AGEING = 2e-5  # the share of the local correction's steady variance that is added at each update
LEAST_CORRECTION = 1e-4  # added to mean|c|^2 in that variance, which could otherwise never leave zero
MOST_VARIANCE = 1 / 32

# The local correction's steady variance is s mean|c|^2. Each update, s *= 1 + STEP (cosine - BIAS), where
# the cosine is between the update's step and the decaying sum of the last ones.
LOCAL_SHARE, LEAST_LOCAL_SHARE, MOST_LOCAL_SHARE = 0.22, 5e-4, 1.0
SHARE_STEP, STILL_SHARE_STEP, SHARE_BIAS = 0.06, 0.02, 0.025
TREND_FADE = 3.0  # that sum decays so many times as fast as the variance

# The step.
MOST_STEP = 0.6  # of a sensor's error; amplifiers and coupling can double the loop's gain
MOST_INFORMATION = 0.9  # the share of the variance that one update may remove
LEAST_ROW_POWER = 1 / 64  # stands in for a row's mean square where the elements hardly radiate
# During a change, an element's share of a step is 1 + min(GAIN times its squared rise in drive, MOST).
FAILING_GAIN, MOST_EMPHASIS = 120.0, 40.0

# Detecting a change, from the mean power of the innovations.
WINDOW, WINDOW_SHRINK = 750.0, 3.0  # the mean is over WINDOW / (1 + SHRINK step) measurements
CHANGE_DEVIATIONS = 3.5  # standard errors by which it must exceed the noise
# What each variance gains, per unit of excess. A change is seen in one direction, so most of it stays local.
CHANGE_TO_BIAS, CHANGE_TO_LOCAL = 0.1, 2.0

# Confidence: the correction is applied from where its power is ONSET + 1 / sqrt(P) times its uncertainty.
ONSET, ONSET_WIDTH = 1.0, 3.1  # and in full from 1 + WIDTH times that
CREDITED_POWER = 0.05  # of the nominal weights' mean square: a larger correction gains no more confidence
FAILING_RISE = 0.3  # of its nominal current: an element that asks for more may be dead, and does not count
CONVERTER_BIAS = 0.5  # the share of a converter's quantisation noise that no averaging removes

# Repeated measurements, which give the noise and show whether the feedback is credible.
REPEAT_SHARE = 1 / 4  # of the updates
REPEAT_MISMATCH = 0.12  # of a reading's power: a repeat that differs by more has failed
USED_TO_WILD = 8  # so has one whose update used fewer measurements than this for each wild one
NOISE_PAIRS, LEAST_NOISE = 1024.0, 1e-8  # the noise is the mean over so many repeats
NOISE_OUTLIER, FEW_PAIRS = 9.0, 8.0  # after so few, none counts for more than so many times the noise
FAILURE_WINDOW = 16  # repeats over which their failure rate is averaged
CREDIBLE_RATE, FAULT_RATE = 0.18, 0.35  # the feedback becomes credible below the first, until the second
TRIAL = 8  # repeats, before which feedback that is not yet credible is no fault
HOLD_AFTER = 4  # excitations with nothing usable
COVERAGE = 4  # measurements an element before the mode is `track`

# Outliers. An error's weight is min(gate / its power, 1), with gate = GATE typical + IN_LOBE predicted power.
GATE, GATE_IN_LOBE = 16.0, 0.01  # coupling scales a lobe, so errors grow with it
# The typical power is a running quantile. These steps settle where a third of the errors are larger.
TYPICAL_UP, TYPICAL_DOWN, MOST_TYPICAL = 1.25, 0.9, 0.06
FIRST_TYPICAL = 0.01  # under sky feedback it starts at this pattern error, so that no early outlier is learnt
INLIER_WEIGHT = 0.25  # a reading of less weight does not enter its probe's gain
# An error is wild past WILD_ERROR times that of a 0 dB pattern error, kept in WILD_RANGE, plus noise.
WILD_ERROR, WILD_RANGE, WILD_NOISE = 6.0, (0.15, 1.0), 25.0
MOST_FAILED = 0.1  # the share of channels whose failure stands in for that 0 dB under built-in feedback

# Broken sensors. A reading that strays adds 1 to its sensor's suspicion, or SET_ASIDE if it is plainly stuck.
SET_ASIDE = 3  # from this suspicion up, a sensor is not used
BROKEN = 18  # here a built-in probe is named, and a sky sensor's suspicion stops
PROBATION = 128  # a named probe's suspicion starts here, so that its gain is found again before it is used
FOLLOWING = 2  # taken off for a probe's reading that follows: when many channels fail, up to half stray
UNSTEADY = 6  # added when a probe's reading moves although the slot was repeated
STRAY_NOISE, MOVE_NOISE = 4.0, 8.0  # times the noise: a smaller error never strays; a smaller move is none
SKY_STRAY = 4.0  # times the power of its move: what a sky reading's error must exceed to stray
STUCK_ERROR = 4.0  # a probe that did not move is stuck if its error is under this times the predicted move
GAIN_STRAY = 16.0  # a probe's gain has jumped if the last reading's gain cuts the error so many times
DITHER = 16.0  # noise of so many times a converter's own hardly ever gives the same reading twice

# Sky feedback.
GROUP_SHARE, LARGEST_GROUP = 2 / 9, 6  # of the probes look beside the beam, and as many along the horizon
NEAR_RADII = (0.6, 2.1)  # in radii of the contour 2 dB down the main lobe
LOBE_PHASE, WIDEST_LOBE = 0.68, 0.5  # the r.m.s. phase over the aperture there, in radians; the most radius
LOWEST_PROBE = 0.995  # the cosine of its elevation, 5.7 degrees: most elements are deaf below
NULL_ONSET = 0.5  # times the variance: a correction with less power in a null is all withheld there
MOST_CUT = 0.3  # of an element's nominal power: if the drive limit cuts more, no null is made up for it
NULL_ROUNDS = 3  # of making up for the drive limit in the nulls, and limiting again
LOSS_RANGE = (1 / 64, 256.0)  # of the receiver's loss, 1 / |gain|^2
LOSS_JUMP = 2.0  # a boresight reading whose loss is off the usual by this factor is wild
LOSS_FOLLOWING = 1.25  # the most that the usual loss moves in one update
LEAST_LOSS_RISE = 2**-13  # by this share an update, the least loss seen is forgotten
LEAST_DIMMING = 1 / 16  # the largest step is scaled by least loss / loss, down to this
LEAST_PEAK = 1 / 256  # added to the boresight's predicted power, where that divides
WEAK_ELEMENT = 0.02  # a squared nominal current, below which a weight's phase says little
LEVEL_STEP = 0.15  # of the error in the beam's level, at each repeat
LEVEL_BAND = (-0.02, 0.03)  # the share of the field by which it may differ from open loop's
LEVEL_RELIEF, MOST_RELIEF = 30.0, 0.11  # the band's top falls by this times what the drive limit cuts
LEAST_DRIVE = 0.4  # of its nominal current: an element driven more weakly counts as this in the level

# Built-in feedback.
SLOT_CURRENT, LEAST_SLOT_CURRENT = 0.5, 0.02  # of every element in a test slot: as a rule, and at the least
DRIFT_PRIOR = 1e-3
CHANGE_TO_DRIFT, DRIFT_AGEING = 1.5, 4e-4  # as CHANGE_TO_LOCAL and LOCAL_AGEING
TYPICAL_LAG = 4.0  # the typical error counts so many times in the uncertainty, since it trails a rising one
HELD_WINDOW = 64.0  # measurements that the innovations' mean still counts for after a hold: drift is slow
PROBE_WINDOW = 16.0  # readings over which each probe's own gain is fitted
LEAST_EXPLAINED = 0.25  # the share of a probe's power that its gain is always taken to explain
# That gain's rate of change, relative and per slot, moves by STEP times each change, which is cut to MOST.
PROBE_TREND_STEP, MOST_PROBE_CHANGE, MOST_PROBE_TREND = 1 / 32, 0.02, 0.1
COMMON_STEP = 1 / 16  # at which the drift that all channels share is taken out
TYPICAL_DRIFT = 0.1  # larger ones count only this much towards what all share
SILENT_CHANNEL = 0.02  # of the median channel's baseline, below which one was dead from the start
FAILED_POWER = 0.25  # of its baseline, below which a channel has failed
