scan:
  ignore: []                              # gitignore patterns for what to leave out of the videos folder
  extensions: []                          # more extensions of videos, such as .dat
frames:
  per_second: 1.0                         # frames sampled from each second of video
  long_side: 480                          # pixels along the longer side of a stored picture
  reader: pyav                            # pyav, or decord for the files it can be trusted with
features:
  seconds_per_row: 1.0                    # of the features given with --features
  match_embed_model: false                # whether embed.model made them, so that its text tower matches
embed:
  model: google/siglip2-base-patch16-224  # an image-text model of transformers, or its folder
  magnify: true                           # give the part of the picture that moves more of the model's pixels
  precision: int8                         # int8, half or full; int8 is half on a GPU or on Arm
  skip_still: true                        # fill in frames that have hardly changed from their neighbours
speech:
  subtitles: true                         # read subtitle tracks, and SRT, VTT and ASS files beside the videos
  model: openai/whisper-small             # a Whisper model for videos with none, or null
  language: null                          # the code of the language spoken, such as de; null detects it
passages:
  model: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2 # finds speech by its meaning; null for its words alone
captions:
  model: HuggingFaceTB/SmolVLM2-500M-Video-Instruct # a video-language model of transformers, or null
  every_seconds: 12.0                     # at most one caption for each so many seconds of video
  same_look: 0.92                         # the cosine from which two frames share a caption
carl:
  mode: off                               # off; or learn from the embeddings, which is cheap, or from the frames
  size: small                             # small trains on a CPU; paper needs a GPU
  image_model: microsoft/resnet-50        # a ResNet of transformers, or its folder
  sampler: crops                          # crops as in the paper, or whole as in its code
  loss: sequence                          # sequence, or plain contrast for comparison
  variance: 10.0                          # of the bell curve over time, in sampled frames squared
  epochs: null                            # null for the size's own default
  most_frames: 20000                      # a larger library trains on a sample of this many
  seed: 0                                 # fixes every random choice of the stage
events:
  features: embeddings                    # embeddings, or carl with carl.mode on
  method: changes                         # changes, psvl, random or MODULE:NAME
  window_seconds: 48.0                    # a longer video is cut into equal windows of at most this
  atomic: 5                               # atomic events in a window
  seed: 0                                 # fixes every random choice of the stage
nouns:
  method: builtin                         # builtin or MODULE:NAME
  detector: facebook/detr-resnet-50       # a transformers model, a YOLO name or file, or null
  frames_per_event: 2                     # frames of each atomic event that the detector sees
  long_side: 384                          # pixels along the longer side of the pictures that it sees
  threshold: 0.7                          # the least score of a detection that counts
  open_vocabulary: true                   # also match everyday nouns, and the captions' own, against the frames
  words: []                               # your own nouns, added to that vocabulary
  count: 5                                # nouns kept for an event
matches:
  sentences: []                           # standing questions, or a file of them, to answer for every video
  min_probability: 0.5                    # less probable occurrences are left out
  found_in: both                          # pictures, speech or both
verbbert:
  model: FacebookAI/roberta-base          # a masked language model of transformers, or its folder
  corpus: null                            # plain text or COCO captions; null for the starter corpus
  layers: 4                               # how many of the top layers are fine-tuned
  epochs: null                            # null for 3, or up to 12 on a small corpus
  batch_size: 32                          # sentences in a step
  learning_rate: 0.0002                   # the peak rate
  seed: 0                                 # fixes every random choice of the stage
verbs:
  method: builtin                         # builtin or MODULE:NAME
  choose: frames                          # frames rank VerbBERT's proposals; sample draws from them
  proposals: 5                            # how many proposals the frames rank
  count: 3                                # verbs kept for an event
  seed: 0                                 # fixes every random choice of the stage
tubes:
  always: false                           # link boxes into tubes even when cg_stvg does not need them
label:
  phrases: []                             # your own phrases, or a file of them, to cut the videos into instead
  least_confidence: 0.25                  # less sure sentences are left out; 0 keeps even the vetoed
  per_window: 15                          # the most labels kept from each window
  choose: confident                       # confident keeps the surest of both sources; uniform draws events, as PSVL does
  words: both                             # both; for ablations nouns, verbs or random
  seed: 0                                 # fixes every random choice of the stage
train:
  model: guided                           # guided, similarity, psvl, cg_detr, tvp, cg_stvg or MODULE:NAME
  annotations: []                         # files of people's labels, to learn from instead of the pseudo-labels
  pretrain: null                          # learn from the pseudo-labels before those; null for guided alone
  typical_seconds: 5.0                    # how long guided and similarity expect a moment to be, before any label
  match_curve: false                      # tell psvl and cg_detr how well each frame matches the sentence
  epochs: null                            # null for the model's own default
  batch_size: null                        # null for the model's own default
  learning_rate: null                     # null for the model's own default
  folder: null                            # learn only from the pseudo-labels of the videos in this subfolder
  holdout: 0.1                            # the share of videos left out of training, to check the model on
  most_labels: 20000                      # a larger library trains on a sample of this many pseudo-labels
  seed: 0                                 # fixes every random choice of the stage
cg_detr:
  width: 256                              # of every layer
  dummies: 45                             # dummy tokens; 0 switches adaptive cross-attention off
  correlation_learner: true               # the clip-word correlation learner
  saliency_token: true                    # the moment-adaptive saliency token; false for a plain one
  saliency_weight: 4.0                    # the paper has 4 for Charades-STA and 1 for QVHighlights
tvp:
  size: small                             # small trains on a CPU; paper needs a GPU
  image_model: microsoft/resnet-50        # a ResNet of transformers, or its folder
  text_model: google-bert/bert-base-uncased # a BERT of transformers, or its folder
  checkpoint: null                        # a trained TVP of transformers, to start from instead
  visual_prompts: replace                 # replace, add or none
  text_prompts: 10                        # how many; 0 for none
  time_code: true                         # the small size keeps the order of frames as it averages them
  ends_weight: 10.0                       # of the small size's squared loss on the span's two ends
  distance_weight: 1.0                    # of the loss on the span's centre
  duration_weight: 0.1                    # of the loss on the span's length
cg_stvg:
  size: small                             # small trains on a CPU; paper needs a GPU
  image_model: facebook/detr-resnet-50    # a DETR of transformers; the paper has ResNet-101
  text_model: FacebookAI/roberta-base     # a text encoder of transformers, or its folder
  motion_weights: null                    # a file of torchvision's Video Swin-T; null downloads it
  context: refinement                     # refinement; for ablations generation alone, or none
  giou_weight: 4.0                        # the paper has 4 for HC-STVG and 3 for VidSTG
  time_weight: 10.0                       # the paper has 10 for HC-STVG and 1 for VidSTG
evaluate:
  annotations: []                         # one or more files of people's labels, which only this stage reads
  sentences: whole                        # whole, or simplified to verbs and nouns
