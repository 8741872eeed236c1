"""Looking at a simulation. All of it works on a copy of the model, which is made only when somebody looks."""
