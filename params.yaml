frames:
  per_second: 1.0                         # frames sampled from each second of video
  long_side: 480                          # pixels along the longer side of a stored picture
  reader: pyav                            # pyav, or decord for the files it can be trusted with
embed:
  model: google/siglip2-base-patch16-224  # an image-text model of transformers, or its folder
  magnify: true                           # give the part of the picture that moves more of the model's pixels
events:
  method: changes                         # changes, psvl or random
  window_seconds: 48.0                    # a longer video is cut into equal windows of at most this
  atomic: 5                               # atomic events in a window
  seed: 0                                 # fixes every random choice of the stage
nouns:
  detector: facebook/detr-resnet-50       # a transformers model, a YOLO name or file, or null
  frames_per_event: 2                     # frames of each atomic event that the detector sees
  threshold: 0.7                          # the least score of a detection that counts
  open_vocabulary: true                   # also match everyday nouns against the frames' embeddings
  words: []                               # your own nouns, added to that vocabulary
  count: 5                                # nouns kept for an event
verbbert:
  model: FacebookAI/roberta-base          # a masked language model of transformers, or its folder
  corpus: null                            # plain text or COCO captions; null for the starter corpus
  layers: 4                               # how many of the top layers are fine-tuned
  epochs: null                            # null for 3, or up to 12 on a small corpus
  batch_size: 32                          # sentences in a step
  learning_rate: 0.0002                   # the peak rate
  seed: 0                                 # fixes every random choice of the stage
verbs:
  choose: frames                          # frames rank VerbBERT's proposals; sample draws from them
  proposals: 5                            # how many proposals the frames rank
  count: 3                                # verbs kept for an event
  seed: 0                                 # fixes every random choice of the stage
label:
  per_window: 8                           # labels kept from each window
  choose: confident                       # confident keeps the surest; uniform draws them
  words: both                             # both; for ablations nouns, verbs or random
  seed: 0                                 # fixes every random choice of the stage
train:
  model: guided                           # guided, similarity or psvl
  epochs: null                            # null for the model's own default
  batch_size: null                        # null for the model's own default
  learning_rate: null                     # null for the model's own default
  holdout: 0.1                            # the share of videos left out of training
  most_labels: 20000                      # a larger library trains on a sample of this many labels
  seed: 0                                 # fixes every random choice of the stage
evaluate:
  annotations: []                         # one or more files of people's labels, which only this stage reads
  sentences: whole                        # whole, or simplified to verbs and nouns
