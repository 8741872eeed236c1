"""Looking at a simulation. It all works on a copy of the model, made only when somebody looks."""
