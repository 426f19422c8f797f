"""The vector executor: many trials in lockstep, a row each, on arrays.

`rollout` has what user code holds, and alone can be imported without NumPy.
"""
