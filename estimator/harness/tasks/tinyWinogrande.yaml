task: tinyWinogrande
class: !function tinyboard_tasks.TinyTask
