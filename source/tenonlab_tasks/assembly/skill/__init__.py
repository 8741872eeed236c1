"""The skill: what runs the same in simulation and on a robot. An actor may read this, and no more.

Everything here is a plain torch function of `Readings`, the part's `Plan` and its own state, which
goes in as an argument and comes out as the result. It advances once a control step. It imports
neither the engine nor the true state, and import-linter holds it to that.

    readings.py           what the robot measures and is told
    plan.py               what it knows of the part beforehand
    tare.py               the wrist's bias
    estimator.py          the plug's pose and contact wrench, in the goal's frame
    descent.py            the progress of the search
    contact_features.py   a memory of the contacts so far
    features.py           the network's inputs
    verdict.py            whether the plug is seated
    action.py             from the network's output to the tool's target

The search on a real arm has these in place of the contact features, that verdict and that action:

    grip_frame.py         the estimate along and across the fingers
    height_map.py         where the plug comes to rest, at each offset and lean
    belief.py             where the hole is: a histogram filter
    likelihood.py         that filter's measurement model
    progress.py           the first landing, and running means
    hole_verdict.py       whether the plug is seated, by that filter
    wobble.py             the action, and the servo that makes a sticking arm follow it

A thread or a bayonet adds these, around either search:

    turning_plan.py       the turn that is planned
    turning.py            its count, whether the thread has caught, and the regrips
    turning_action.py     from a speed of turning to the tool's target
    turning_verdict.py    whether the plug is locked

Every tensor has the env as its first dimension, N. Units are SI, and quaternions are wxyz.
"""
