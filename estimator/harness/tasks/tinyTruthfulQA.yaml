task: tinyTruthfulQA
class: !function estimator.harness.task.TinyTask
