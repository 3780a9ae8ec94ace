task: tinyGSM8k
class: !function estimator.harness.task.TinyTask
