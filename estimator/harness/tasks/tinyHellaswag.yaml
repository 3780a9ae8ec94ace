task: tinyHellaswag
class: !function tinyboard_tasks.TinyTask
