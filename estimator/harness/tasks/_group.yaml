group: tinyboard
task: [tinyArc, tinyGSM8k, tinyHellaswag, tinyMMLU, tinyTruthfulQA, tinyWinogrande]
