"""The terms and scene components that the configs of assembly and disassembly name.

On the robot's side, with no access to the true state:

    stage.py                 the base class of a step of the skill that has a state
    skill_state.py           the stages, which keep the state of `skill/`
    actor_observations.py    the policy's observation group
    actions.py               the action
    search_state.py, search_observations.py, wobble_action.py
                             the same three for a real arm, under the realistic protocol
    turning_state.py         what a thread or a bayonet adds to either
    turning_search.py        what it changes in the search for a real arm

In simulation only, where the true state of `cell.parts.Parts` may be read:

    sensor_model.py          the one way from the true state to `Readings`
    critic_observations.py   the asymmetric critic's observation group
    dynamics.py              the gains, friction and latency that each episode has drawn
    fingers.py               the hand that lets go for a regrip
    events.py, curricula.py, rewards.py, terminations.py, metrics.py, success.py
"""
