task: tinyMMLU
class: !function tinyboard_tasks.TinyTask
