# The libraries that warpgrind stands in for. Each row has a folder of its first word here.
# docs/internals/adding-a-library.md says what the columns mean.
wg_stand_in(cublas   TITLE cuBLAS   LIBRARY libcublas   VERSIONS 12 13 PREFIX cublas STATIC)
wg_stand_in(cublaslt TITLE cuBLASLt LIBRARY libcublasLt                PREFIX cublas STATIC)
wg_stand_in(cudnn    TITLE cuDNN    LIBRARY libcudnn                   PREFIX cudnn)
wg_stand_in(cufft    TITLE cuFFT    LIBRARY libcufft    VERSIONS 11 12 PREFIX cufft  STATIC)
wg_stand_in(cupti    TITLE CUPTI    LIBRARY libcupti                   PREFIX cupti)
wg_stand_in(cusolver TITLE cuSOLVER LIBRARY libcusolver                PREFIX cusolver)
wg_stand_in(cusparse TITLE cuSPARSE LIBRARY libcusparse                PREFIX cusparse)
wg_stand_in(nccl     TITLE NCCL     LIBRARY libnccl                    PREFIX nccl   STATIC)
wg_stand_in(nvml     TITLE NVML     LIBRARY libnvidia-ml VERSIONS 1    PREFIX nvml   FALLBACK)
