// The functions to look for in a copy that is linked in: those that use a GPU, and those that read a descriptor.
WG_NAME(cublasLtCreate) WG_NAME(cublasLtDestroy) WG_NAME(cublasLtMatmul) WG_NAME(cublasLtMatrixTransform)
WG_NAME(cublasLtMatmulAlgoGetHeuristic) WG_NAME(cublasLtMatmulAlgoCheck) WG_NAME(cublasLtMatmulAlgoGetIds)
WG_NAME(cublasLtMatmulAlgoInit) WG_NAME(cublasLtMatmulDescGetAttribute) WG_NAME(cublasLtMatrixLayoutGetAttribute)
WG_NAME(cublasLtMatrixTransformDescGetAttribute)
