// Where a program starts to use cuBLASLt. These are enough to stop a copy that is linked in.
WG_NAME(cublasLtCreate) WG_NAME(cublasLtDestroy) WG_NAME(cublasLtMatmul) WG_NAME(cublasLtMatmulAlgoGetHeuristic) WG_NAME(cublasLtMatrixTransform)
