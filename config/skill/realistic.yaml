# @package _global_
# How a policy is learned under task.protocol=realistic. A new run merges this file after its task, and before its recipe.
# The world is not here: it follows task.protocol, also in a stored run.
task: {}
