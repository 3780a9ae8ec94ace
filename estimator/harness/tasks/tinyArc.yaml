task: tinyArc
class: !function estimator.harness.task.TinyTask
