task: tinyGSM8k
class: !function tinyboard_tasks.TinyTask
