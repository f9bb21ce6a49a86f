"""From a pretrained encoder to the files of an EmoBERTa-X bundle."""
