task: tinyHellaswag
class: !function estimator.harness.task.TinyTask
