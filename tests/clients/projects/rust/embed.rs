//! embed MODEL: prints MiniLM's output for one sentence.
use ort::{ep, session::Session, value::Tensor};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = std::env::args().nth(1).ok_or("name the model")?;
    let cuda = ep::CUDA::default().build().error_on_failure();
    let environment = ort::init().build()?;
    let mut session = Session::builder(&environment)?.with_execution_providers([cuda])?.commit_from_file(model)?;
    let tensor = |values: [i64; 7]| Tensor::from_array(([1, 7], values.to_vec()));
    let outputs = session.run(ort::inputs![
        "input_ids" => tensor([101, 7592, 2088, 2003, 1037, 3231, 102])?,
        "attention_mask" => tensor([1; 7])?,
        "token_type_ids" => tensor([0; 7])?,
    ])?;
    for number in outputs[0].try_extract_tensor::<f32>()?.1 {
        print!("{number} ");
    }
    Ok(())
}
