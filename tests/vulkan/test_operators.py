"""The operators' own tests, with each node that the provider claims on the device."""

import pytest

from ops import test_elementwise, test_image, test_nn, test_pitfalls, test_quantized, test_tensor, test_transformer
from support import gpu, tables

pytestmark = pytest.mark.full


@pytest.fixture(scope="module", autouse=True)
def on_the_device():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "run_loadstone", gpu.run_claimed_nodes)
        yield


test_special_values = test_elementwise.test_special_values
test_elementwise_values = test_elementwise.test_values
test_elementwise_agrees_with_ort = test_elementwise.test_agrees_with_ort
test_elementwise_refusals = test_elementwise.test_refusals

test_conv_transpose = test_image.test_conv_transpose
test_resize_to_sizes = test_image.test_resize_to_sizes
test_resize_by_scales = test_image.test_resize_by_scales
test_image_case = test_image.test_case
test_image_refusal = test_image.test_refusal

test_conv = test_nn.test_conv_agrees_with_ort
test_pools = test_nn.test_pools_agree_with_ort
test_matmul = test_nn.test_matmul_follows_numpy
test_reductions = test_nn.test_reductions_agree_with_the_reference
test_nn_agrees_with_ort = test_nn.test_agrees_with_ort
test_nn_values = test_nn.test_values
test_nn_refusals = test_nn.test_refusals
test_a_mean_does_not_drift = test_nn.test_a_mean_over_a_plain_background_does_not_drift

test_reported_value = test_pitfalls.test_reported_value
test_old_encoding = test_pitfalls.test_old_encoding
test_matmul_nbits = test_quantized.test_matmul_nbits

test_transpose = test_tensor.test_transpose
test_slice = test_tensor.test_slice
test_pad = test_tensor.test_pad_even_beyond_the_size
test_concat_and_split = test_tensor.test_concat_and_split
test_gather = test_tensor.test_gather
test_tensor_values = test_tensor.test_values
test_tensor_agrees_with_oracle = test_tensor.test_agrees_with_oracle

test_group_query_attention = test_transformer.test_group_query_attention
test_fused_matmul = test_transformer.test_fused_matmul
test_transformer_case = test_transformer.test_case
test_transformer_refusal = test_transformer.test_refusal
