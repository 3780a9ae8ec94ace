task: tinyArc
class: !function tinyboard_tasks.TinyTask
