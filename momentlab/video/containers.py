"""Which files count as videos: FFmpeg's demuxers that may open them, and their usual extensions."""

# Formats that hold their own moving pictures. Left out are stills, text drawn as pictures (tty, bin),
# whatever opens other files or addresses (concat, hls, mlv, sdp), and raw pixels of unknown size.
_GENERAL = "asf avi flv ivf ivr kux live_flv matroska mov mpeg mpegts nsv nut ogg rm swf vividas vivo"
_RECORDERS = (
    "cine dhav dv gxf hxvs ifv ingenient iv8 lmlm4 luodat lvf lxf msnwctcp mtv mxf mxg nc nuv pmp pva r3d "
    "sdr2 ser ty wtv"
)
_RAW_STREAMS = (
    "apv av1 avs2 avs3 cavsvideo dirac dnxhd evc h261 h263 h264 hevc m4v mjpeg mjpeg_2000 mpegvideo mpjpeg "
    "obu vc1 vc1test vvc yuv4mpegpipe"
)
_GAMES = (
    "4xm anm argo_brp avs bethsoftvid bfi bink bmv c93 cdg cdxl dfa dsicin dxa ea film_cpk flic gdv hnm "
    "idcin iff ipmovie ipu jv mgsts mm mods moflex mv mvi paf pdv psxstr rl2 roq rpl sga siff simbiosis_imx "
    "smjpeg smk smush thp tiertexseq tmv usm vmd wc3movie wsvqa xmv yop"
)
# FFmpeg takes a series of JPEG pictures, as webcams write it, for jpeg_pipe.
_ANIMATIONS = "apng gif jpeg_pipe jpegxl_anim"

VIDEO_DEMUXERS = frozenset(f"{_GENERAL} {_RECORDERS} {_RAW_STREAMS} {_GAMES} {_ANIMATIONS}".split())
# These hold stills as well. A file of theirs is a video only if it has a second frame.
PICTURE_DEMUXERS = frozenset(f"{_ANIMATIONS} iff mjpeg mjpeg_2000".split())
# Opened only to tell the user what the file is instead.
AUDIO_DEMUXERS = frozenset("aac flac mp3 wav".split())
STILL_DEMUXERS = frozenset("bmp_pipe gif_pipe jpegxl_pipe png_pipe tiff_pipe webp_pipe".split())
# HEIC and AVIF pictures are MP4 files to FFmpeg.
STILL_BRANDS = frozenset("avif heic heim heis heix mif1 mif2".split())

# Not here: cameras' small copies of their videos (.lrv, .lrf), and what other files use too (.dat, .str).
_GENERAL_EXTENSIONS = (
    ".3g2 .3gp .3gp2 .3gpp .amv .asf .avi .divx .f4v .flv .ismv .ivf .ivr .kux .m1v .m2p .m2t .m2ts .m2v "
    ".m4v .mj2 .mk3d .mkv .mov .mp2v .mp4 .mpe .mpeg .mpg .mpv .mts .nsv .nut .ogg .ogm .ogv .qt .rm .rmvb "
    ".swf .ts .viv .vob .webm .wm .wmv .xvid"
)
_RECORDER_EXTENSIONS = (
    ".360 .cine .dav .dif .dv .dvr-ms .evo .gxf .ifv .insv .lvf .lxf .mod .mqv .mtv .mxf .mxg .nuv .pmp .pva "
    ".r3d .sdr2 .tod .tp .trp .ty .vro .wtv"
)
_RAW_EXTENSIONS = (
    ".264 .265 .266 .apv .av1 .avc .avs2 .avs3 .cavs .dnxhd .dnxhr .drc .evc .h261 .h263 .h264 .h265 .h266 "
    ".hevc .mjpeg .mjpg .obu .rcv .vc1 .vc2 .vvc .y4m"
)
_GAME_EXTENSIONS = (
    ".4xm .bik .bmv .c93 .cdxl .dxa .flc .fli .gdv .hnm .moflex .mve .roq .smk .thp .usm .vp6 .vqa .xmv .yop"
)

VIDEO_EXTENSIONS = frozenset(
    f"{_GENERAL_EXTENSIONS} {_RECORDER_EXTENSIONS} {_RAW_EXTENSIONS} {_GAME_EXTENSIONS} .apng .gif".split()
)
