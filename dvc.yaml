# momentlab keeps its own stages up to date, and leaves yours alone. Change params.yaml instead.
stages:
  scan:
    cmd: momentlab stage scan
    always_changed: true
    outs:
    - data/files.parquet:
        persist: true
    - data/subtitle_files.parquet:
        persist: true
    - data/keys/frames.json:
        persist: true
    - data/keys/embed.json:
        persist: true
    - data/keys/speech.json:
        persist: true
    - data/keys/passages.json:
        persist: true
    - data/keys/captions.json:
        persist: true
    - data/keys/vocabulary.json:
        persist: true
    - data/keys/carl.json:
        persist: true
    - data/keys/carl_features.json:
        persist: true
    - data/keys/events.json:
        persist: true
    - data/keys/detections.json:
        persist: true
    - data/keys/matches.json:
        persist: true
    - data/keys/nouns.json:
        persist: true
    - data/keys/corpus.json:
        persist: true
    - data/keys/verbbert.json:
        persist: true
    - data/keys/verbs.json:
        persist: true
    - data/keys/tubes.json:
        persist: true
    - data/keys/candidates.json:
        persist: true
    - data/keys/label.json:
        persist: true
    - data/keys/train.json:
        persist: true
    - data/keys/evaluate.json:
        persist: true
  frames:
    cmd: momentlab stage frames
    deps:
    - data/keys/frames.json
    - data/files.parquet
    params:
    - frames
    - features
    outs:
    - data/frames
    - data/videos.parquet
  embed:
    cmd: momentlab stage embed
    deps:
    - data/keys/embed.json
    - data/frames
    params:
    - embed
    outs:
    - data/embeddings
  speech:
    cmd: momentlab stage speech
    deps:
    - data/keys/speech.json
    - data/files.parquet
    - data/subtitle_files.parquet
    - data/videos.parquet
    params:
    - speech
    outs:
    - data/transcripts
    - data/unheard.parquet
  passages:
    cmd: momentlab stage passages
    deps:
    - data/keys/passages.json
    - data/transcripts
    params:
    - passages
    outs:
    - data/passages
  captions:
    cmd: momentlab stage captions
    deps:
    - data/keys/captions.json
    - data/embeddings
    - data/frames
    params:
    - captions
    outs:
    - data/captions
  vocabulary:
    cmd: momentlab stage vocabulary
    deps:
    - data/keys/vocabulary.json
    - data/captions
    params:
    - nouns.open_vocabulary
    outs:
    - data/vocabulary.parquet
    - data/caption_corpus.parquet
  carl:
    cmd: momentlab stage carl
    deps:
    - data/keys/carl.json
    - data/embeddings
    - data/frames
    params:
    - carl
    outs:
    - data/carl.safetensors
  carl_features:
    cmd: momentlab stage carl_features
    deps:
    - data/keys/carl_features.json
    - data/embeddings
    - data/frames
    - data/carl.safetensors
    params:
    - carl.mode
    outs:
    - data/carl_features
  events:
    cmd: momentlab stage events
    deps:
    - data/keys/events.json
    - data/embeddings
    - data/carl_features
    - data/frames
    params:
    - events
    outs:
    - data/events
  detections:
    cmd: momentlab stage detections
    deps:
    - data/keys/detections.json
    - data/events
    - data/frames
    - data/embeddings
    params:
    - nouns.detector
    - nouns.frames_per_event
    - nouns.long_side
    - nouns.threshold
    outs:
    - data/detections
  matches:
    cmd: momentlab stage matches
    deps:
    - data/keys/matches.json
    - data/embeddings
    - data/captions
    - data/detections
    - data/passages
    params:
    - matches
    outs:
    - data/matches
  nouns:
    cmd: momentlab stage nouns
    deps:
    - data/keys/nouns.json
    - data/events
    - data/frames
    - data/embeddings
    - data/detections
    - data/vocabulary.parquet
    params:
    - nouns
    outs:
    - data/nouns
  corpus:
    cmd: momentlab stage corpus
    deps:
    - data/keys/corpus.json
    params:
    - verbbert.corpus
    outs:
    - data/corpus.parquet
  verbbert:
    cmd: momentlab stage verbbert
    deps:
    - data/keys/verbbert.json
    - data/corpus.parquet
    - data/caption_corpus.parquet
    params:
    - verbbert
    outs:
    - data/verbbert.safetensors
  verbs:
    cmd: momentlab stage verbs
    deps:
    - data/keys/verbs.json
    - data/nouns
    - data/events
    - data/embeddings
    - data/frames
    - data/verbbert.safetensors
    - data/corpus.parquet
    - data/caption_corpus.parquet
    params:
    - verbs
    outs:
    - data/verbs
  tubes:
    cmd: momentlab stage tubes
    deps:
    - data/keys/tubes.json
    - data/embeddings
    - data/frames
    params:
    - nouns.detector
    - nouns.threshold
    outs:
    - data/tubes
  candidates:
    cmd: momentlab stage candidates
    deps:
    - data/keys/candidates.json
    - data/events
    - data/embeddings
    - data/nouns
    - data/verbs
    - data/captions
    - data/detections
    - data/transcripts
    - data/corpus.parquet
    - data/caption_corpus.parquet
    outs:
    - data/candidates
  label:
    cmd: momentlab stage label
    deps:
    - data/keys/label.json
    - data/videos.parquet
    - data/events
    - data/candidates
    - data/tubes
    - data/embeddings
    params:
    - label
    outs:
    - data/pseudo_labels.parquet
    - data/event_labels.parquet
    - data/pseudo_tubes.parquet
  train:
    cmd: momentlab stage train
    deps:
    - data/keys/train.json
    - data/pseudo_labels.parquet
    - data/event_labels.parquet
    - data/pseudo_tubes.parquet
    - data/embeddings
    - data/videos.parquet
    - data/frames
    params:
    - train
    - cg_detr
    - tvp
    - cg_stvg
    outs:
    - data/model.safetensors
    - data/curves.csv
  evaluate:
    cmd: momentlab stage evaluate
    deps:
    - data/keys/evaluate.json
    - data/model.safetensors
    - data/videos.parquet
    - data/embeddings
    - data/frames
    - data/pseudo_labels.parquet
    - data/nouns
    - data/tubes
    params:
    - evaluate
    outs:
    - data/predictions.parquet
    - data/metrics.parquet
    - data/recall.csv
    metrics:
    - metrics.json:
        cache: false
plots:
- training:
    x: epoch
    y:
      data/curves.csv: loss
- recall:
    x: iou
    y:
      data/recall.csv:
      - model
      - constant
      - shuffled
