task: tinyMMLU
class: !function estimator.harness.task.TinyTask
