// The functions of OrtDmlApi, in order. slots.h explains the letters.
LOADSTONE_SLOT(SessionOptionsAppendExecutionProvider_DML, "s(pi)")
LOADSTONE_SLOT(SessionOptionsAppendExecutionProvider_DML1, "s(ppp)")
LOADSTONE_SLOT(CreateGPUAllocationFromD3DResource, "s(pP)")
LOADSTONE_SLOT(FreeGPUAllocation, "s(p)")
LOADSTONE_SLOT(GetD3D12ResourceFromAllocation, "s(ppP)")
LOADSTONE_SLOT(SessionOptionsAppendExecutionProvider_DML2, "s(pp)")
LOADSTONE_SLOT(GetDMLDevice, "s(pP)")
LOADSTONE_SLOT(GetDMLCommandQueue, "s(pP)")
