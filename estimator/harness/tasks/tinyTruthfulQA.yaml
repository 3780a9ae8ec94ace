task: tinyTruthfulQA
class: !function tinyboard_tasks.TinyTask
