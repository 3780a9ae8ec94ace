"""How scores and changes are grouped. The page names these groups, and should not load the fitting code for that."""

import math

# Intervals must hold in each of these bands of true scores.
BANDS = (0.0, 0.3, 0.5, 0.6, 0.7, 0.8, 1.0)
# True changes are grouped by these edges, in units of the tolerance.
CHANGES = (-math.inf, -2, -1.5, -1, -0.5, 0, 0.5, math.inf)
NEAR_COPIES = 0.05
# False passes are counted at these tolerances, among drops that exceed the tolerance by at most JUST_PAST.
FALSE_PASS_TOLERANCES, JUST_PAST = (0.02, 0.03, 0.05, 0.1), 0.01
FLIP_BANDS = (0.0, NEAR_COPIES, 0.1, 0.2, 1.0)
