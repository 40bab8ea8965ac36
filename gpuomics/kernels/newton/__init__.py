"""Newton's method for a batch of linear SVMs with more samples than features.

It minimises w'w / 2 + sum(cost * loss(1 - xw)), where each row of x has been multiplied by its
label. A row pulls on w with cost * clip(anchor + sharpness * slack, 0, cap). The squared hinge has
no anchor, a sharpness of 2 and no cap. The hinge has a cap of 1, and is reached by the method of
multipliers: after each nearly full step, the anchors become the pulls and the sharpness doubles.

The objective is quadratic while the same rows are unclipped, so a few steps end the method, and
the Hessian changes only by the rows that came or went. A team takes all of a problem's steps in one
launch, so the host never waits for a step.
"""
