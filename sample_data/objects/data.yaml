train: images/train
val: images/val
names: [arrow, boot, flag]
