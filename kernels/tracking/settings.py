"""Every tuning constant of the tracking controller. docs/method.md gives the equations that they enter.

Variances are of one element's weight, with the strongest nominal current as 1. Distances are in u-v.
"""

# The untrained network.
NEURONS = 46  # with the two constants, its covariance fills whole registers
PAPER_NEURONS = 4
CENTRE_RADIUS = 1.3  # past the horizon, so that low beams have neurons on every side
NEURON_WIDTH = 18.0  # a neuron's variance over its share of the squared radius

# The prior, and how it loosens.
BIAS_PRIOR = 1.8e-3
NEURON_SHARE = 0.04  # of the correction's mean square: a neuron's variance until the correction is trusted
MOST_NEURON_VARIANCE = 3e-4
LOCAL_PRIOR = 1e-4
CALIBRATED_SHARE = 0.3  # of a calibration's uncertainty: the rest is error that no network holds
BIAS_DRIFT = 2e-10  # added at each update
NEURON_DRIFT = 2e-9  # added to one neuron at each update
LOCAL_DISTANCE = 3.5  # |du| + |dv| over which the local correction fades
LOCAL_AGEING = 2e-5  # what one update counts for beside twice the share of that distance
LEAST_SIZE = 1e-4  # stands in for a correction that is still smaller, or the local one could never start
MOST_VARIANCE = 1 / 32

# The local correction's variance as a share of the whole correction's power, which the rule adapts.
LOCAL_SHARE, LEAST_LOCAL_SHARE, MOST_LOCAL_SHARE = 0.22, 5e-4, 1.0
SHARE_STEP = 0.06  # its relative change when a step runs along the last ones
STILL_SHARE_STEP = 0.02
SHARE_BIAS = 0.02  # the cosine between them at which it stays
TREND_FADE = 3.0  # how much faster than the error the sum of the last steps fades

# The step.
MOST_STEP = 0.8  # of a probe's error; amplifiers and coupling can double the loop's gain
MOST_INFORMATION = 0.9  # the share of the variance that one update may remove
NEAR_VARIANCE = 2.2  # how much larger errors are beside the beam, where coupling acts
CHANGE_DEVIATIONS = 3.5  # standard errors by which errors must exceed the noise to count as a change
# What such a change adds to each variance. It is seen in one direction, so most of it stays local.
CHANGE_TO_BIAS, CHANGE_TO_LOCAL = 0.1, 2.0
HANDOVER_FADE = 0.05  # a move that loses more of the local correction, about 10 degrees, is a handover
EXCESS_MEMORY = 750.0  # measurements
NOISE_MEMORY = 1024.0  # pairs
NOISE_OUTLIER, FEW_PAIRS = 9.0, 8.0  # after so few pairs, none counts for more than so many times the noise
LEAST_NOISE = 1e-8
EMPHASIS = 0.4  # errors grow with an element's current, so its step grows as this power of its taper
FAILING_GAIN, MOST_EMPHASIS = 120.0, 40.0  # during a change it grows by this times the squared rise in drive

# Confidence: the correction is applied from where its power is ONSET (+ 1 / sqrt(P)) times its uncertainty.
ONSET = 1.0
ONSET_WIDTH = 0.8  # and in full from this much more
CREDITED_SIZE = 0.05  # of the nominal weights' mean square: a larger correction earns no more trust
FAILING_RISE = 0.3  # of its nominal current: an element that asks for more may be dead, and earns no trust
CONVERTER_BIAS = 0.5  # the share of a converter's rounding that no averaging removes

# Bad measurements.
GATE = 16.0  # times the typical squared error; past it a measurement's weight falls
GATE_IN_LOBE = 0.01  # and this share of the predicted power: coupling scales a lobe, so errors grow with it
TYPICAL_UP, TYPICAL_DOWN = 1.25, 0.9  # these steps settle where a third of the errors are larger
MOST_TYPICAL = 0.06
WILD_NOISE = 25.0  # times the noise, added to the largest error that hardware can explain
REPEAT_MISMATCH = 0.12  # of a reading's power: a repeat that differs by more is not noise
USED_TO_WILD = 8  # nor does a repeat count for the feedback if more of its update is wild than this allows
DOUBT_MEMORY = 16.0  # repeats
TRIAL = 8  # repeats, before which feedback that has not been proved is no fault yet
DOUBT_FAULT, DOUBT_CLEAR = 0.35, 0.18
PATIENCE = 4  # excitations with nothing usable before the controller holds
COVERAGE = 4  # measurements an element before it counts as tracking

# Broken sensors. A reading that strays adds 1 to its sensor's suspicion, or SET_ASIDE if it is plainly stuck.
SET_ASIDE = 3  # from this suspicion up, a sensor teaches nothing
BROKEN = 18  # here a built-in probe is named, and a sky sensor's suspicion stops
PROBATION = 128  # a named probe's suspicion starts here, so that its gain is found again before it is used
FOLLOWING = 2  # taken off for a probe's reading that follows: when many channels fail, up to half stray
UNSTEADY = 6  # added when a probe's reading moves although the slot was repeated
STRAY_NOISE = 4.0  # times the noise: a smaller squared error never strays
SKY_STRAY = 4.0  # times its squared move: what a sky reading's squared error must exceed
GAIN_STRAY = 16.0  # a probe's gain has jumped if the last reading's gain cuts the squared error so many times
DITHER = 16.0  # noise of so many times a converter's rounding hardly ever gives the same reading twice

# Sky feedback.
GROUP_SHARE, LARGEST_GROUP = 2 / 9, 6  # of the probes look beside the beam, and as many along the horizon
NEAR_RADII = (0.6, 2.1)  # in radii of the contour 2 dB down the main lobe
LOWEST_PROBE = 0.995  # the cosine of its elevation, 5.7 degrees: most elements are deaf below
NULL_ONSET = 0.5  # times the variance: a correction with less power in a null is all withheld there
MOST_CUT = 0.3  # of an element's nominal power: if the drive limit cuts more, no null is made up for it
NULL_ROUNDS = 3  # of making up for the drive limit in the nulls, and limiting again
GAIN_JUMP = 2.0  # in power, past which the boresight's reading is not believed
GAIN_FOLLOWING = 1.25  # how fast the usual gain follows a lasting change
WEAKEST_GAIN = 1 / 16
LEAST_DIMMING = 1 / 16  # of the largest step, where the beam is far dimmer than at its best
LEVEL_STEP = 0.15  # at each repeat
LEVEL_BAND = (-0.02, 0.03)  # the share of the field by which it may differ from open loop's
LEVEL_RELIEF = 30.0  # the level gives way by so many times what the drive limit cuts off,
MOST_RELIEF = 0.11  # up to this share of the field
WEAK_ELEMENT = 0.02  # a squared nominal current, below which a weight's phase says little

# Built-in feedback.
SLOT_CURRENT, LEAST_SLOT_CURRENT = 0.5, 0.02  # of every element in a test slot: as a rule, and at the least
DRIFT_PRIOR = 1e-3
CHANGE_TO_DRIFT = 1.5  # as CHANGE_TO_LOCAL
DRIFT_AGEING = 4e-4  # as LOCAL_AGEING
HELD_MEMORY = 64.0  # measurements that the mean error still counts for after a hold, since drift is slow
PROBE_MEMORY = 16.0  # readings over which each probe's own gain is averaged
LEAST_EXPLAINED = 0.25  # the share of a probe's power that its gain is always taken to explain
PROBE_TREND_STEP = 1 / 32  # at which the rate of that gain is followed
COMMON_STEP = 1 / 16  # at which the drift that all channels share is taken out
TYPICAL_DRIFT = 0.1  # larger ones count only this much towards what all share
SILENT_CHANNEL = 0.02  # of the median channel's baseline, below which one was dead from the start
FAILED_POWER = 0.25  # of its baseline, below which a channel has failed

# The paper's rule.
PAPER_STEP, DIRECT_STEP, LMS_STEP, NEURON_STEP = 0.4, 0.8, 0.58, 0.05
AIMED_POWER = 0.25  # of the nominal power towards the boresight, above which a direct form is tracking
FAINT_LAYER = 1e-3  # added to the activations' power, so that the step stays finite far from every centre
