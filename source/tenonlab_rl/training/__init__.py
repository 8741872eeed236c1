"""The parts of a training run, which `tenonlab_rl.train` puts together. All of them are private.

| Module | Job |
| --- | --- |
| `start` | The first state: fresh, from old weights, or resumed |
| `paths` | Making the stored config's paths absolute |
| `loop` | The iterations, and when to save and stop |
| `saving` | Checkpoints, also of a run in which a term has raised |
| `dagger` | The warm start, which imitates a privileged teacher before PPO begins |
| `goal` | The checks of `stop_at` |
| `ranks` | Training in several processes |
| `progress`, `statistics` | How far the run has come, and the means that it logs |
| `reporting`, `log_writer`, `curves` | The terminal, TensorBoard, and the plot |
| `profiling` | `profile=true` |
"""
