import torch
import transformers

from pyannote_birelnet.transcripts.decoder import IncrementalDecoder


@torch.inference_mode()
def test_logits_and_attention_match_transformers_after_a_row_is_removed():
    torch.manual_seed(0)
    config = transformers.WhisperConfig(
        d_model=24, encoder_layers=1, decoder_layers=2, init_std=0.3, attn_implementation="eager"
    )
    model = transformers.WhisperForConditionalGeneration(config).eval()
    states = torch.randn(3, 11, 24)
    tokens = torch.randint(1000, (3, 5))
    expected = model(encoder_outputs=(states,), decoder_input_ids=tokens, output_attentions=True)

    decoder = IncrementalDecoder(model, states, alignment_heads=[[1, 2]])
    rows = [0, 1, 2]
    for position in range(5):
        if position == 2:
            decoder.remove_row(0)
            rows = [2, 1]
        logits = decoder.step(tokens[rows, position])
        torch.testing.assert_close(logits, expected.logits[rows, position], atol=1e-3, rtol=0)
    attention = decoder.compute_cross_attention(0, slice(0, 5), num_frames=11)
    torch.testing.assert_close(attention[0], expected.cross_attentions[1][2, 2], atol=1e-4, rtol=0)
