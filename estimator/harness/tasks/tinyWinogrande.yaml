task: tinyWinogrande
class: !function estimator.harness.task.TinyTask
